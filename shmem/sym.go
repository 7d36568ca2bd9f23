package shmem

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/mpi"
)

// A Sym is a slice of the symmetric heap: the same place on every PE. It is a small value that refers
// to the memory, as a slice does. An access outside it is mpi.ErrBuffer, and touches nothing.
type Sym[T any] struct {
	block  *block
	offset int // It counts bytes from the start of the heap.
	length int // It counts elements.
}

// Local returns this PE's elements, or nil if s is not valid. The slice must not be used after Free.
func (s Sym[T]) Local() []T {
	if s.block == nil {
		return nil
	}
	return s.Shared(s.block.window.Rank())
}

// Shared is Local for any PE whose memory this one can address, which are those of its node. For any
// other it returns nil.
func (s Sym[T]) Shared(pe int) []T {
	if !s.holds(0, 0) {
		return nil
	}
	memory := s.block.window.Shared(pe)
	if memory == nil {
		return nil
	}
	return cast.Slice[T](memory[s.offset:s.at(s.length)])
}

// Sub returns count elements of s, from start on. If they are not all inside s, every use of the result
// is mpi.ErrBuffer.
func (s Sym[T]) Sub(start, count int) Sym[T] {
	switch {
	case !s.holds(0, 0):
		return s
	case count >= 0 && s.holds(start, count):
		return Sym[T]{s.block, s.at(start), count}
	}
	invalid := &block{domain: s.block.domain}
	invalid.retire(fmt.Errorf("%w: the Sym is Sub(%d, %d) of one of %d elements", mpi.ErrBuffer, start, count, s.length))
	return Sym[T]{block: invalid}
}

// holds reports whether s is valid and has n elements, which is not negative, from index on.
func (s Sym[T]) holds(index, n int) bool {
	return s.block != nil && index >= 0 && index <= s.length-n && s.block.retired.Load() == nil
}

// at returns an element's offset in the heap.
func (s Sym[T]) at(index int) int { return s.offset + index*cast.SizeOf[T]() }

// check is holds, with the reason.
func (s Sym[T]) check(index, n int) error {
	switch {
	case s.holds(index, n):
		return nil
	case s.block == nil:
		return fmt.Errorf("%w: %s", mpi.ErrArg, zeroSym)
	case s.block.err() != nil:
		return s.block.err()
	}
	return fmt.Errorf("%w: %d elements at index %d lie outside a Sym of %d", mpi.ErrBuffer, n, index, s.length)
}

// fail gives the error of an access its final form. It returns nil for nil.
func (s Sym[T]) fail(call string, pe int, cause error) error {
	if cause == nil {
		return nil
	}
	return s.block.failAccess(call, pe, cause)
}

func (b *block) failAccess(call string, pe int, cause error) error {
	if b == nil {
		return noJobError(call, zeroSym)
	}
	if size := b.comm.Size(); pe < 0 || pe >= size {
		cause = badPE(pe, size)
	}
	return b.failOn(call, pe, cause)
}
