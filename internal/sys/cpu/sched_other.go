//go:build !linux

package cpu

import "runtime"

// Yield offers the core to another goroutine, as Go has no way to offer it to a thread here.
func Yield() { runtime.Gosched() }

// Affinity is nil, as no process is bound here.
func Affinity() []int { return nil }

// Current returns 0, as there is no telling here.
func Current() int { return 0 }

// MoveTo does nothing here.
func MoveTo(int) {}
