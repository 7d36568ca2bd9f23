package hugepage

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// newCollapser returns a function that fails before Linux 6.1, and for memory that cannot be huge.
func newCollapser() func(frame uintptr) bool {
	// MADV_COLLAPSE itself would overrule an administrator who has turned huge pages off.
	permitted := sync.OnceValue(func() bool {
		setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
		return err == nil && !bytes.Contains(setting, []byte("[never]"))
	})
	return func(frame uintptr) bool {
		if !permitted() {
			return false
		}
		_, _, errno := unix.Syscall(unix.SYS_MADVISE, frame, frameSize, unix.MADV_COLLAPSE)
		return errno == 0
	}
}
