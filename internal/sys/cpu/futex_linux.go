package cpu

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Invariant: the kernel only reads through the pointers here, and only during the call.

const (
	futexWaitPrivate = 128
	futexWakePrivate = 129
)

// FutexWait sleeps while word is 0, for d at most, and keeps its P from the Go scheduler meanwhile. The
// runtime's request to preempt, as for a collection, ends the sleep.
func FutexWait(word *atomic.Uint32, d time.Duration) {
	timeout := unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitPrivate, 0, uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

// FutexWake ends a FutexWait on word, which the caller has changed.
func FutexWake(word *atomic.Uint32) {
	unix.RawSyscallNoError(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakePrivate, 1)
}
