package file

import (
	"os"
	"runtime/debug"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// Linux's local file systems let one write call into a file at a time, so the ranks of a node take turns. Through a
// mapping they copy at once. That pays only where the cache already holds the file, in huge pages.

// mayOverwrite reports whether a file's mappings are its one cache, so that a store changes no other byte.
func mayOverwrite(file *os.File) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &fs) == nil && (fs.Type == unix.EXT4_SUPER_MAGIC || fs.Type == unix.XFS_SUPER_MAGIC)
}

// overwrite stores whole huge pages through a mapping. If it cannot, as when the disk is full or the file has
// shrunk, it returns false, and leaves it to a write call to store the data or to say why not.
func (f *File) overwrite(data []byte, offset int) (done bool) {
	var mapping []byte
	if conn, err := f.os.SyscallConn(); err == nil { // This keeps a Close from giving the descriptor to another file.
		_ = conn.Control(func(fd uintptr) {
			mapping, _ = unix.Mmap(int(fd), int64(offset), len(data), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		})
	}
	if mapping == nil {
		return false
	}
	defer func() { _ = unix.Munmap(mapping) }() // It fails only for what is not mapped.
	before := faults()
	if !cached(mapping) || unix.Madvise(mapping, unix.MADV_POPULATE_WRITE) != nil {
		return false
	}
	if faults()-before > len(data)/os.Getpagesize()/8 { // The pages are small, and a fault for each costs more than waiting.
		f.overwrites.Store(false)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { done = recover() == nil }()
	cpu.CopyPreemptible(mapping, data)
	return true
}

// cached reports whether all pages of a mapping are in memory. The kernel fills in one byte for each.
func cached(mapping []byte) bool {
	pages := make([]byte, len(mapping)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0])))
	return errno == 0 && !slices.ContainsFunc(pages, func(page byte) bool { return page&1 == 0 })
}

func faults() int {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return int(usage.Minflt)
}
