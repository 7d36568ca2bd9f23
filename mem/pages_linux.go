package mem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapPages maps new pages, never over old ones. Kernels before 4.17 take Fixed as a hint.
func mapPages(p Params) ([]byte, error) {
	flags := unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	if p.Flags&Fixed != 0 {
		flags |= unix.MAP_FIXED_NOREPLACE
	}
	if p.Flags&NonBlock != 0 {
		flags |= unix.MAP_NORESERVE
	} else {
		flags |= unix.MAP_POPULATE
	}
	// unix.MmapPtr would need the user's number as a pointer, which the collector might follow.
	const noFile = ^uintptr(0)
	address, _, errno := unix.Syscall6(unix.SYS_MMAP, p.Address, uintptr(p.Length),
		unix.PROT_READ|unix.PROT_WRITE, uintptr(flags), noFile, 0)
	if errno != 0 {
		return nil, errno
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), p.Length), nil
}
