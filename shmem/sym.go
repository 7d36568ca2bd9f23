package shmem

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/window"
	"github.com/starling-mpi/starling/mpi"
)

// A Sym is a slice of the symmetric heap: the same place on every PE. It is a small value that refers
// to the memory, as a slice does. An access outside it is mpi.ErrBuffer, and touches nothing.
type Sym[T any] struct {
	block  *block
	offset int // in the heap, in bytes
	length int // in elements
}

// A block is one allocation. Syms keep it after Free, so that they never reach its successor.
type block struct {
	*domain
	span    span
	serial  int
	length  int
	kind    reflect.Kind
	retired atomic.Pointer[error] // why it cannot be used
}

func (b *block) retire(why error) { b.retired.Store(&why) }

func (b *block) err() error {
	if why := b.retired.Load(); why != nil {
		return *why
	}
	return nil
}

// Alloc returns n zeroed elements on every PE. T holds no pointers. It is collective, ends with a
// Barrier, and fails on all PEs or on none: with mpi.ErrMismatch if their n or the layouts of their T
// differ.
func Alloc[T any](w *World, n int) (Sym[T], error) { return alloc[T](w, "Alloc", n) }

func alloc[T any](w *World, call string, n int) (Sym[T], error) {
	d := w.state()
	if d == nil {
		return Sym[T]{}, orphanError(call, nilWorld)
	}
	b, err := d.alloc(n, datatype.Of[T](), reflect.TypeFor[T]())
	if err != nil {
		return Sym[T]{}, d.fail(call, err)
	}
	return Sym[T]{b, b.span.start, n}, nil
}

func (d *domain) alloc(n int, layout *datatype.Type, element reflect.Type) (*block, error) {
	d.allocating.Lock()
	defer d.allocating.Unlock()
	if err := d.window.Err(); err != nil {
		return nil, err
	}
	form, _ := layout.MarshalBinary() // checkElements sees to the error
	p := proposal{
		key:       fmt.Sprintf("allocates %d of %x", n, form),
		words:     fmt.Sprintf("allocates %d of %v", n, element),
		objection: checkElements(n, layout, element),
	}
	// The memory is zeroed before the barrier, after which other PEs may write to it.
	var room span
	var full error
	if p.objection == nil {
		room, full = d.heap.take(n, int(element.Size()))
	}
	if err := d.barrier(p); err != nil {
		d.heap.give(room)
		return nil, err
	}
	if full != nil {
		return nil, full
	}
	d.allocated++
	b := &block{domain: d, span: room, serial: d.allocated, length: n, kind: layout.Kind()}
	d.blocks[b] = struct{}{}
	return b, nil
}

func checkElements(n int, layout *datatype.Type, element reflect.Type) error {
	switch {
	case layout.Err() != nil:
		return layout.Err()
	case element.Size() == 0:
		return fmt.Errorf("%w: %v has size 0", mpi.ErrBuffer, element)
	case n < 0:
		return fmt.Errorf("%w: the length, %d, is negative", mpi.ErrArg, n)
	}
	return nil
}

// Free gives back what Alloc returned. It is collective and begins with a Barrier. Any later use of s,
// or of a part of it, is mpi.ErrClosed.
func (s Sym[T]) Free() error {
	if s.block == nil {
		return nil
	}
	return s.block.fail("Free", s.block.free(s.length))
}

func (b *block) free(length int) error {
	b.allocating.Lock()
	defer b.allocating.Unlock()
	if err := b.err(); err != nil {
		return err
	}
	p := proposal{key: fmt.Sprintf("frees allocation number %d", b.serial)}
	if length != b.length {
		p.objection = fmt.Errorf("%w: the Sym is %d of the %d elements that Alloc returned; free the whole", mpi.ErrArg, length, b.length)
	}
	if err := b.barrier(p); err != nil {
		return err
	}
	b.retire(errFreed)
	delete(b.blocks, b)
	b.heap.give(b.span)
	return nil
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
	return window.Elements[T](memory[s.offset:s.at(s.length)])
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
func (s Sym[T]) at(index int) int { return s.offset + index*window.SizeOf[T]() }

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
		return orphanError(call, zeroSym)
	}
	if size := b.comm.Size(); pe < 0 || pe >= size {
		cause = badPE(pe, size)
	}
	return b.failOn(call, pe, cause)
}
