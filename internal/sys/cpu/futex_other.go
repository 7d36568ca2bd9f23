//go:build !linux

package cpu

import (
	"sync/atomic"
	"time"
)

// FutexWait sleeps for d. Only on Linux does it keep its P, or end early.
func FutexWait(_ *atomic.Uint32, d time.Duration) { time.Sleep(d) }

// FutexWake does nothing here.
func FutexWake(*atomic.Uint32) {}
