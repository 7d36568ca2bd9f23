package shm

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Handle lets another process of the node map the same memory.
type Handle struct {
	FD int // It is a memfd, or -1 for System V memory.
	// System V memory has an id, which means something only in one IPC namespace.
	ID        int
	Namespace string
}

// Close lets go of the descriptor. Mappings stay.
func (h Handle) Close() {
	if h.FD >= 0 {
		unix.Close(h.FD)
	}
}

// Create makes and maps size bytes of shared memory. It has no name in any file system, so nothing
// can be left behind and no size limit of /dev/shm applies. The caller closes the Handle, even after an error.
func Create(size int) (m *Mapping, h Handle, err error) {
	if size > rlimit(unix.RLIMIT_FSIZE) { // A memfd counts as a file, and System V memory does not.
		return createSystemV(size)
	}
	if h.FD, err = unix.MemfdCreate("starling", unix.MFD_CLOEXEC); err != nil {
		return nil, Handle{FD: -1}, os.NewSyscallError("memfd_create", err)
	}
	if err := unix.Ftruncate(h.FD, int64(size)); err != nil {
		return nil, h, os.NewSyscallError("ftruncate", err)
	}
	m, err = h.mapAnywhere(size)
	return m, h, err
}

// A Mapping is this process's view of shared memory. Its bytes are nil once it has ended.
type Mapping struct {
	bytes  []byte
	reused bool // It lies in a retired range, which has to stay addressable.
}

// Map maps the memory of a Handle, which may be closed afterwards.
func Map(h Handle, size int) (*Mapping, error) {
	if h.FD < 0 && h.Namespace != ipcNamespace() {
		return nil, errors.New("the ranks are in different IPC namespaces; " + systemVAdvice)
	}
	return h.mapAnywhere(size)
}

// mapAnywhere prefers a retired range.
func (h Handle) mapAnywhere(size int) (*Mapping, error) {
	place := retired.take(size)
	m := &Mapping{reused: place != nil}
	err := WithAddressSpace(size, func() (err error) {
		m.bytes, err = h.mapAt(place, size)
		place = nil // After a failure, the kernel may have unmapped it.
		return err
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// mapAt maps over place, or anywhere if that is nil.
func (h Handle) mapAt(place []byte, size int) ([]byte, error) {
	flags, attachFlags := unix.MAP_SHARED|unix.MAP_NORESERVE, 0
	if place != nil {
		flags, attachFlags = flags|unix.MAP_FIXED, shmRemap
	}
	if h.FD < 0 {
		bytes, err := unix.SysvShmAttach(h.ID, Address(place), attachFlags)
		if err != nil {
			return nil, fmt.Errorf("%w; %s", os.NewSyscallError("shmat", err), systemVAdvice)
		}
		return bytes, nil
	}
	p, err := unix.MmapPtr(h.FD, 0, unsafe.Pointer(unsafe.SliceData(place)), uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return unsafe.Slice((*byte)(p), size), nil
}

// Bytes returns the memory.
func (m *Mapping) Bytes() []byte { return m.bytes }

// Unmap ends the mapping.
func (m *Mapping) Unmap() {
	if m.reused {
		m.Retire()
	} else if m.bytes != nil {
		unmap(m.bytes)
		m.bytes = nil
	}
}

// Retire puts private pages in the mapping's place, so that a stale slice cannot fault.
func (m *Mapping) Retire() {
	if m.bytes != nil {
		retired.add(unsafe.Slice(&m.bytes[0], RoundUp(len(m.bytes), os.Getpagesize())))
		m.bytes = nil
	}
}

func unmap(pages []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(&pages[0]), uintptr(len(pages))) // This fails only for a bad range.
}

// blank replaces pages by untouched private ones. If the kernel refuses, the old ones stay, which is as safe.
func blank(pages []byte) {
	const flags = unix.MAP_FIXED | unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&pages[0]), uintptr(len(pages)), unix.PROT_READ|unix.PROT_WRITE, flags)
}

// extend returns pages with the n bytes that follow them, which must be mapped.
func extend(pages []byte, n int) []byte { return unsafe.Slice(&pages[0], len(pages)+n) }

// QueryResidence is mincore(2): it sets the lowest bit of a state if that page is resident. There is
// a state for each of the whole pages.
func QueryResidence(pages, states []byte) (ok bool) {
	_ = states[(len(pages)-1)/os.Getpagesize()]
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), uintptr(unsafe.Pointer(&states[0])))
	return errno == 0
}
