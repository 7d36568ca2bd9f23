package daemon

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxCPUs is the most that a kernel can be built for.
const maxCPUs = 8192

// rankAttributes has the kernel store a descriptor for the process in pidFD, unless descriptors are few.
func rankAttributes(pidFD *int, fewDescriptors bool) *syscall.SysProcAttr {
	if fewDescriptors || !havePidFD() {
		pidFD = nil
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, PidFD: pidFD}
}

// havePidFD is false for kernels before 5.3, which cannot poll one, and where a sandbox forbids them.
func havePidFD() bool {
	_, err := unix.PidfdOpen(0, 0)
	return errors.Is(err, unix.EINVAL)
}

// awaitEnd returns when the process of pidFD has ended, or at once if there is no such descriptor.
// Unlike wait4, it takes no thread.
func awaitEnd(pidFD int) {
	if pidFD < 0 {
		return
	}
	_ = unix.SetNonblock(pidFD, true) // Without it the wait below fails, and wait4 does the waiting.
	file := os.NewFile(uintptr(pidFD), "pidfd")
	defer file.Close()
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) (done bool) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0 || err != nil
		})
	}
}

// reserveDescriptors grows the kernel's table of descriptors in one step. Each doubling stalls the
// thread that causes it for milliseconds, which should not be the one that starts ranks.
func reserveDescriptors(count int) {
	if fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, count-1); err == nil {
		unix.Close(fd)
	}
}

// raiseTimerSlack lets the kernel run the timers of the calling thread and its children up to a
// millisecond late. A busy Go process otherwise wakes every 70 µs to look at itself, which takes a
// sixth of an oversubscribed machine's time while a job starts. Such ranks wait longer for a core anyway.
func raiseTimerSlack() {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0) // A failure costs only speed.
}

// A binder sets the calling thread's CPU mask, for a child to inherit. Set after exec, a mask
// would reach only one of the child's threads, and come too late for the Go runtime to count it.
type binder struct {
	original unix.CPUSetDynamic
	current  []int
}

func (b *binder) bind(cpus []int) error {
	if slices.Equal(cpus, b.current) {
		return nil
	}
	if b.original == nil {
		original := unix.NewCPUSet(maxCPUs)
		if err := unix.SchedGetaffinityDynamic(0, original); err != nil {
			return err
		}
		b.original = original
	}
	mask := b.original
	if b.current = cpus; len(cpus) > 0 {
		mask = unix.NewCPUSet(maxCPUs)
		for _, cpu := range cpus {
			mask.Set(cpu)
		}
	}
	return unix.SchedSetaffinityDynamic(0, mask)
}

func (b *binder) restore() { _ = b.bind(nil) } // If it fails, the thread merely stays bound.
