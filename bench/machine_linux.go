package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const loopbackInterface = "lo"

// keepToTwoCores confines the processes that this goroutine starts from now on, and returns to how
// many cores. Affinity belongs to a thread, so the goroutine keeps its thread for good.
func keepToTwoCores() (int, error) {
	runtime.LockOSThread()
	var allowed, set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, fmt.Errorf("cannot learn which cores are allowed: %w", err)
	}
	for core := 0; set.Count() < min(allowed.Count(), 2); core++ {
		if allowed.IsSet(core) {
			set.Set(core)
		}
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return 0, fmt.Errorf("cannot keep to two cores: %w", err)
	}
	return set.Count(), nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Without it, the architecture must do.
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.Join(strings.Fields(value), " ")
		}
	}
	return runtime.GOARCH
}
