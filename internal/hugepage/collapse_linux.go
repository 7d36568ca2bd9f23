package hugepage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// MADV_COLLAPSE itself would overrule an administrator who has turned huge pages off.
var permitted = sync.OnceValue(func() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(setting, []byte("[never]"))
})

// collapse fails before Linux 6.1, and for memory that cannot be huge. The frame need not be mapped any more.
func collapse(frame uintptr) bool {
	if !permitted() || !allWritten(frame) {
		return false
	}
	// The kernel refuses at once while a peer's copy pins a page, and a busy buffer is free only for moments.
	const attempts = 16
	for range attempts {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, frame, frameSize, unix.MADV_COLLAPSE); !errors.Is(errno, unix.EAGAIN) {
			return errno == 0
		}
	}
	return false
}

// allWritten reports whether each page of a frame has memory of its own. mincore cannot tell: it also counts
// the shared page of zeros, which stands in for pages that were only read.
func allWritten(frame uintptr) bool {
	const entrySize, present, exclusive = 8, 1 << 63, 1 << 56
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return false
	}
	defer pagemap.Close()
	page := os.Getpagesize()
	entries := make([]byte, frameSize/page*entrySize)
	if _, err := pagemap.ReadAt(entries, int64(frame)/int64(page)*entrySize); err != nil {
		return false
	}
	for entry := range slices.Chunk(entries, entrySize) {
		if binary.NativeEndian.Uint64(entry)&(present|exclusive) != present|exclusive {
			return false
		}
	}
	return true
}
