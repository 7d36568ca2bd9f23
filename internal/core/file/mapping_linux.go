package file

import (
	"os"
	"runtime/debug"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A mapping reaches what the cache already holds of a local file, and pays if that is in huge pages. A read then copies no holes.
// And the ranks of a node can write at once, while Linux lets only one write call into a file at a time.

// isLocal reports whether a file's mappings are its one cache, so that a store changes no other byte.
func isLocal(file *os.File) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &fs) == nil && (fs.Type == unix.EXT4_SUPER_MAGIC || fs.Type == unix.XFS_SUPER_MAGIC)
}

// mapped calls use with the file's bytes from lo to hi, if the cache holds them. If it cannot, as when the disk is full or
// the file has shrunk, it returns false, and leaves it to a system call to move the data or to say why not.
func (f *File) mapped(dir direction, lo, hi int, use func(window []byte)) (done bool) {
	start, access, advice := lo&^(hugePage-1), unix.PROT_READ, unix.MADV_POPULATE_READ
	if dir == writing {
		access, advice = access|unix.PROT_WRITE, unix.MADV_POPULATE_WRITE
	}
	var mapping []byte
	if conn, err := f.os.SyscallConn(); err == nil { // This keeps a Close from giving the descriptor to another file.
		_ = conn.Control(func(fd uintptr) {
			mapping, _ = unix.Mmap(int(fd), int64(start), (hi-start+hugePage-1)&^(hugePage-1), access, unix.MAP_SHARED)
		})
	}
	if mapping == nil {
		return false
	}
	defer func() { _ = unix.Munmap(mapping) }() // It fails only for what is not mapped.
	pages := mapping[(lo-start)&^(os.Getpagesize()-1) : hi-start]
	if !cached(pages) || !f.populate(pages, advice) {
		return false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { done = recover() == nil }()
	use(mapping[lo-start : hi-start])
	return true
}

// populate takes all faults at once. If they show that the pages are small, system calls are faster from now on.
func (f *File) populate(pages []byte, advice int) bool {
	before := faults()
	err := unix.Madvise(pages, advice)
	if faults()-before > len(pages)/os.Getpagesize()/32 {
		f.maps.Store(false)
	}
	return err == nil
}

// cached reports whether all pages of a mapping are in memory. The kernel fills in one byte for each.
func cached(mapping []byte) bool {
	pages := make([]byte, (len(mapping)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0])))
	return errno == 0 && !slices.ContainsFunc(pages, func(page byte) bool { return page&1 == 0 })
}

func faults() int {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return int(usage.Minflt)
}
