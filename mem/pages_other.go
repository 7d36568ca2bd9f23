//go:build !linux

package mem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapPages maps new pages, never over old ones. MAP_FIXED would replace them, so Fixed is a hint
// here, and the caller checks the result.
func mapPages(p Params) ([]byte, error) {
	base, err := unix.MmapPtr(-1, 0, unsafe.Add(nil, p.Address), uintptr(p.Length),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	memory := unsafe.Slice((*byte)(base), p.Length)
	if p.Flags&NonBlock == 0 {
		for i := 0; i < len(memory); i += os.Getpagesize() {
			memory[i] = 0
		}
	}
	return memory, nil
}
