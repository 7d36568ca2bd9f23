//go:build !amd64 || race

package cpu

import "sync/atomic"

// Publish is word.Store. Only amd64 has a quicker way, which the race detector would not see.
func Publish(word *atomic.Uint64, v uint64) { word.Store(v) }

// Release is word.Store too.
func Release(word *atomic.Uint64, v uint64) { word.Store(v) }
