//go:build purego || !(amd64 || arm64)

package op

func halfVectorLoops() (width int, float16, bfloat16 halfRow[loop]) { return }
