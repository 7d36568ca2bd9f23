package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxCPUs is the most that a kernel can be built for.
const maxCPUs = 8192

func rankAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// loosenTimers lets the kernel run the timers of the calling thread and its children up to a
// millisecond late. A busy Go process otherwise wakes every 70 µs to look at itself, which takes a
// sixth of a crowded machine's time while a job starts. Such ranks wait longer for a core anyway.
func loosenTimers() {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0) // only speed is at stake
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

func (b *binder) restore() { _ = b.bind(nil) } // if it fails, the thread merely stays bound

func children(pid int) []int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var pids []int
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread that has just ended has none
		for word := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(word); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}
