package shm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Create returns a descriptor for size bytes of memory. It has no name in any file system, so
// nothing can be left behind and no size limit of /dev/shm applies.
func Create(size int) (fd int, err error) {
	fd, err = unix.MemfdCreate("starling", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		unix.Close(fd)
		return -1, os.NewSyscallError("ftruncate", err)
	}
	return fd, nil
}

// A Mapping is this process's view of shared memory. Its bytes are nil once it has ended.
type Mapping struct{ bytes []byte }

// Map maps the memory of a descriptor, which may be closed afterwards.
func Map(fd, size int) (*Mapping, error) {
	p, err := unix.MmapPtr(fd, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_NORESERVE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return &Mapping{unsafe.Slice((*byte)(p), size)}, nil
}

// Bytes returns the memory.
func (m *Mapping) Bytes() []byte { return m.bytes }

// Unmap ends the mapping.
func (m *Mapping) Unmap() {
	if m.bytes != nil {
		_ = unix.MunmapPtr(unsafe.Pointer(&m.bytes[0]), uintptr(len(m.bytes))) // fails only for a bad range
		m.bytes = nil
	}
}

// Retire puts private pages in the mapping's place, so that a stale slice cannot fault.
func (m *Mapping) Retire() {
	if m.bytes != nil {
		const flags = unix.MAP_FIXED | unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
		// If the kernel refuses, the shared pages stay, which is as safe.
		_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&m.bytes[0]), uintptr(len(m.bytes)), unix.PROT_READ|unix.PROT_WRITE, flags)
		m.bytes = nil
	}
}
