package cpu

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Yield offers the core to another thread.
func Yield() {
	unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// Affinity lists the processors to which this process is bound, or is nil if a sandbox hides them.
func Affinity() []int {
	const most = 8192 // No kernel can be built for more.
	set := unix.NewCPUSet(most)
	if unix.SchedGetaffinityDynamic(0, set) != nil {
		return nil
	}
	var cpus []int
	for i, n := 0, set.Count(); len(cpus) < n; i++ {
		if set.IsSet(i) {
			cpus = append(cpus, i)
		}
	}
	return cpus
}

// Current returns the processor that the calling thread is on, or was a moment ago.
func Current() int {
	var processor uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&processor)), 0, 0) // The kernel writes only that word.
	return int(processor)
}

// MoveTo moves the calling thread to a processor, if it may run there, and leaves it as free as it was.
func MoveTo(processor int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, one unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || !allowed.IsSet(processor) {
		return
	}
	if one.Set(processor); unix.SchedSetaffinity(0, &one) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // The kernel has just shown this set to be valid.
	}
}
