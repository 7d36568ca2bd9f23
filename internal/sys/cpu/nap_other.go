//go:build !linux

package cpu

import (
	"sync/atomic"
	"time"
)

// Nap sleeps for d. Only on Linux does it keep its P, or end early.
func Nap(_ *atomic.Uint32, d time.Duration) { time.Sleep(d) }

// EndNap does nothing here.
func EndNap(*atomic.Uint32) {}
