package shmem

import (
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/mpi"
)

// A block is one allocation. Syms keep it after Free, so that they never reach its successor.
type block struct {
	*domain
	span    span
	serial  int
	length  int
	kind    reflect.Kind
	retired atomic.Pointer[error] // It says why the block cannot be used.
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
		return Sym[T]{}, noJobError(call, nilWorld)
	}
	b, err := d.alloc(call, n, datatype.Of[T](), reflect.TypeFor[T]())
	if err != nil {
		return Sym[T]{}, d.fail(call, err)
	}
	return Sym[T]{b, b.span.start, n}, nil
}

func (d *domain) alloc(call string, n int, layout *datatype.Type, element reflect.Type) (*block, error) {
	d.allocating.Lock()
	defer d.allocating.Unlock()
	if err := d.window.Err(); err != nil {
		return nil, err
	}
	form, _ := layout.MarshalBinary() // Any error is reported by checkElements.
	vote := agreement.Vote{
		Key:     fmt.Sprintf("allocates %d of %x", n, form),
		Terms:   fmt.Sprintf("allocates %d of %v", n, element),
		Failure: checkElements(n, layout, element),
	}
	// The memory is zeroed before the barrier, after which other PEs may write to it.
	var room span
	var full error
	if vote.Failure == nil {
		room, full = d.heap.take(n, int(element.Size()))
	}
	if err := d.barrier(call, vote); err != nil {
		d.heap.release(room)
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
	defer s.block.window.Releasing("Free")()
	return s.block.fail("Free", s.block.free(s.length))
}

func (b *block) free(length int) error {
	b.allocating.Lock()
	defer b.allocating.Unlock()
	if err := b.err(); err != nil {
		return err
	}
	vote := agreement.Vote{Terms: fmt.Sprintf("frees allocation number %d", b.serial)}
	if length != b.length {
		vote.Failure = fmt.Errorf("%w: the Sym is %d of the %d elements that Alloc returned; free the whole", mpi.ErrArg, length, b.length)
	}
	if err := b.barrier("Free", vote); err != nil {
		return err
	}
	b.retire(errFreed)
	delete(b.blocks, b)
	b.heap.release(b.span)
	return nil
}
