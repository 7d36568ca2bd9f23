package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

const loopbackInterface = "lo"

// keepToTwoCores confines the processes that this goroutine starts from now on, and returns to how
// many cores. Affinity belongs to a thread, so the goroutine keeps its thread for good.
func keepToTwoCores() (int, error) {
	runtime.LockOSThread()
	allowed := cpu.Allowed()
	var set unix.CPUSet
	for _, core := range allowed[:min(len(allowed), 2)] {
		set.Set(core)
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return 0, fmt.Errorf("cannot keep to two cores: %w", err)
	}
	return set.Count(), nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // without which the architecture must do
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.Join(strings.Fields(value), " ")
		}
	}
	return runtime.GOARCH
}
