package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

const loopbackInterface = "lo0"

// keepToTwoCores cannot on macOS, so jobs use all cores.
func keepToTwoCores() (int, error) { return runtime.NumCPU(), nil }

func processor() string {
	name, err := unix.Sysctl("machdep.cpu.brand_string")
	if err != nil {
		return runtime.GOARCH
	}
	return name
}
