package testenv

import "runtime"

// LiveHeap returns the bytes of the heap that are in use.
func LiveHeap() int {
	runtime.GC()
	runtime.GC() // The second run empties each sync.Pool.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
