// Package cpu has the hints to the processor and the kernel that Go does not offer.
package cpu

import (
	"runtime"
	"strings"
	"syscall"
)

// LineSize is the unit in which processors hand memory to each other.
const LineSize = 64

// Allowed lists the processors that this process may run on, which are all where the system does not tell.
func Allowed() []int {
	cpus := Affinity()
	if cpus == nil {
		for id := range runtime.NumCPU() {
			cpus = append(cpus, id)
		}
	}
	return cpus
}

// Kernel is equal for the processes that compete for one machine's processors, whatever containers they
// are in. It is empty where the system does not tell.
func Kernel() string { return strings.TrimSpace(readFile("/proc/sys/kernel/random/boot_id")) }

// readFile returns "" for a file that is not there. Each rank reads several as it starts, and os.ReadFile
// would take three times the system calls.
func readFile(name string) string {
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var text strings.Builder
	var block [4096]byte
	for {
		n, _ := syscall.Read(fd, block[:])
		if n <= 0 {
			return text.String()
		}
		text.Write(block[:n])
	}
}
