//go:build !linux

package cpu

import "runtime"

// Yield offers the core to another goroutine, as Go has no way to offer it to a thread here.
func Yield() { runtime.Gosched() }

// Allowed lists the processors that this process may run on.
func Allowed() []int { return firstN(runtime.NumCPU()) }
