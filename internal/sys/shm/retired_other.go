//go:build !linux

package shm

// WithAddressSpace calls mmap. Only Linux has retired ranges to give up for it.
func WithAddressSpace(_ int, mmap func() error) error { return mmap() }
