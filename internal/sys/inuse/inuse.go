// Package inuse records which memory windows and registered regions rely on, so that package mem
// can refuse to unmap it.
package inuse

import (
	"sync"

	"github.com/starling-mpi/starling/internal/sys/shm"
)

// The records belong to the process and not to a session, because the address space does. A window
// is made from a plain slice and a Region from no session at all, so an address is all that
// connects the two.
var windows, regions table

// Hold records that a window uses memory, until release is first called. The memory may be any
// slice; if it lies in Regions, they cannot be unmapped meanwhile.
func Hold(memory []byte) (release func()) { return windows.add(memory) }

// Register is Hold for a Region that refers to memory which it did not allocate.
func Register(memory []byte) (release func()) { return regions.add(memory) }

// Windows returns how many windows use a byte of memory.
func Windows(memory []byte) int { return windows.overlapping(memory) }

// Regions returns how many registered Regions use a byte of memory.
func Regions(memory []byte) int { return regions.overlapping(memory) }

// A table keeps slices rather than addresses. That moves them off the stack and keeps them from
// the collector, so their addresses stay true.
type table struct {
	mu   sync.Mutex
	held map[*[]byte]struct{}
}

func (t *table) add(memory []byte) (remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held == nil {
		t.held = map[*[]byte]struct{}{}
	}
	t.held[&memory] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.held, &memory)
		memory = nil // It may be unmapped next.
	}
}

func (t *table) overlapping(memory []byte) (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start, end := span(memory)
	for held := range t.held {
		if from, to := span(*held); max(start, from) < min(end, to) {
			count++
		}
	}
	return count
}

func span(memory []byte) (start, end uintptr) {
	start = shm.Address(memory)
	return start, start + uintptr(len(memory))
}
