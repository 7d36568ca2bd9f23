//go:build !linux

package shmem

// zeroPages relies on the heap's being private memory on these systems.
func zeroPages(memory []byte, _ int) { clearWritten(memory) }
