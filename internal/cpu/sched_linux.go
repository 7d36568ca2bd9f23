package cpu

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Yield offers the core to another thread.
func Yield() {
	unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
}

// Allowed lists the processors that this process may run on.
func Allowed() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return firstN(runtime.NumCPU())
	}
	var cpus []int
	for i, n := 0, set.Count(); len(cpus) < n; i++ {
		if set.IsSet(i) {
			cpus = append(cpus, i)
		}
	}
	return cpus
}
