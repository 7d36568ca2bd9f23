//go:build amd64 || arm64

package cpu

// Pause tells the processor that the caller spins.
func Pause()
