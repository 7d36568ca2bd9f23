//go:build amd64 || arm64

package cpu

// Pause tells the processor that the caller spins.
func Pause()

// WillWrite asks for sole ownership of p's cache line, without waiting for it.
//
//go:noescape
func WillWrite(p *byte)

// WillRead asks for a copy of p's cache line, without waiting for it.
//
//go:noescape
func WillRead(p *byte)
