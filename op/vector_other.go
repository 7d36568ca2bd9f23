//go:build purego || !(amd64 || arm64)

package op

func usableSets() []instructionSet { return nil }
