package shmem

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/mpi"
)

// alignment gives each allocation cache lines of its own. It is the same on all processors, as offsets
// must be.
const alignment = 64

func aligned(size int) int { return shm.RoundUp(size, alignment) }

// A heap hands out the bytes of one PE's memory, first fit. Heaps that get the same calls give the same
// offsets. It keeps its records elsewhere, so no write to the memory can damage them.
type heap struct {
	memory   []byte
	variable string // This environment variable sets the heap's size.
	holes    []span // They are in order, none is empty, and no two touch.
	pristine int    // No byte from here on has been handed out.
}

type span struct{ start, end int }

func newHeap(memory []byte, variable string) *heap {
	h := &heap{memory: memory, variable: variable}
	h.release(span{0, len(memory)})
	return h
}

// take returns zeroed room for n elements of a positive size.
func (h *heap) take(n, size int) (span, error) {
	if n == 0 {
		return span{}, nil
	}
	i := slices.IndexFunc(h.holes, func(hole span) bool { return n <= (hole.end-hole.start)/size })
	if i < 0 {
		return span{}, h.full(n, size)
	}
	hole := &h.holes[i]
	s := span{hole.start, hole.start + aligned(n*size)}
	if hole.start = s.end; hole.start == hole.end {
		h.holes = slices.Delete(h.holes, i, i+1)
	}
	zero(h.memory[s.start:min(s.end, h.pristine)])
	h.pristine = max(h.pristine, s.end)
	return s, nil
}

// release undoes take.
func (h *heap) release(s span) {
	if s.start == s.end {
		return
	}
	first, _ := slices.BinarySearchFunc(h.holes, s.start, func(hole span, start int) int { return hole.end - start })
	last := first
	for ; last < len(h.holes) && h.holes[last].start <= s.end; last++ {
		s = span{min(s.start, h.holes[last].start), max(s.end, h.holes[last].end)}
	}
	h.holes = slices.Replace(h.holes, first, last, s)
}

func (h *heap) full(n, size int) error {
	free, longest := 0, 0
	for _, hole := range h.holes {
		free, longest = free+hole.end-hole.start, max(longest, hole.end-hole.start)
	}
	advice := "raise " + h.variable
	if h.variable != sizeVariable {
		advice += ", or set " + sizeVariable
	}
	return fmt.Errorf("%w: the symmetric heap has no room for %d elements of %d bytes: %d of its %d bytes are free, at most %d in a row; %s",
		mpi.ErrArg, n, size, free, len(h.memory), longest, advice)
}
