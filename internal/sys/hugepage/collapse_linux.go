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

// A collapse makes the untouched pages of a frame resident. A buffer of 1 MiB seldom fills its frames, and
// moves up to 1.7 times as fast from huge pages, so a rank may spend a little memory on frames that are not sparse.
const (
	allowance     = 4 << 20
	mostUntouched = frameSize - 128<<10
)

// A collapser counts the bytes that it has made resident.
type collapser struct{ spent int }

// collapse fails before Linux 6.1, and for memory that cannot be huge. The frame need not be mapped any more.
func (c *collapser) collapse(frame uintptr) bool {
	if !permitted() {
		return false
	}
	cost := untouched(frame)
	if cost > min(mostUntouched, allowance-c.spent) {
		return false
	}
	// The kernel refuses at once while a peer's copy pins a page, and a busy buffer is free only for moments.
	const attempts = 16
	for range attempts {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, frame, frameSize, unix.MADV_COLLAPSE); !errors.Is(errno, unix.EAGAIN) {
			if errno == 0 {
				c.spent += cost
			}
			return errno == 0
		}
	}
	return false
}

// untouched returns the bytes of a frame that have no memory of their own. mincore cannot tell: it also counts
// the shared page of zeros, which stands in for pages that were only read.
func untouched(frame uintptr) (size int) {
	const entrySize, present, exclusive = 8, 1 << 63, 1 << 56
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return frameSize
	}
	defer pagemap.Close()
	page := os.Getpagesize()
	entries := make([]byte, frameSize/page*entrySize)
	if _, err := pagemap.ReadAt(entries, int64(frame)/int64(page)*entrySize); err != nil {
		return frameSize
	}
	for entry := range slices.Chunk(entries, entrySize) {
		if binary.NativeEndian.Uint64(entry)&(present|exclusive) != present|exclusive {
			size += page
		}
	}
	return size
}
