//go:build !linux

package cpu

import "runtime"

// Yield offers the core to another goroutine, as Go has no way to offer it to a thread here.
func Yield() { runtime.Gosched() }

// Allowed lists the processors that this process may run on.
func Allowed() []int { return firstN(runtime.NumCPU()) }

// Current returns 0, as there is no telling here.
func Current() int { return 0 }

// MoveTo does nothing here.
func MoveTo(int) {}
