package shmem

import (
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/osc"
)

// Put copies src to a PE's elements, from index on. It returns when src may be reused; Quiet, Barrier
// and Mutex.Unlock complete it. Until then, only Fence orders two puts.
func (s Sym[T]) Put(src []T, pe, index int) error {
	if !s.holds(index, len(src)) {
		return s.fail("Put", pe, s.check(index, len(src)))
	}
	if err := s.block.window.Put(cast.Bytes(src), pe, s.at(index)); err != nil {
		return s.fail("Put", pe, err)
	}
	return nil
}

// PutNBI is a Put that may go on reading src until the next Quiet or Barrier.
func (s Sym[T]) PutNBI(src []T, pe, index int) error {
	return s.fail("PutNBI", pe, s.put(src, pe, index))
}

func (s Sym[T]) put(src []T, pe, index int) error {
	if !s.holds(index, len(src)) {
		return s.check(index, len(src))
	}
	return s.block.window.Put(cast.Bytes(src), pe, s.at(index))
}

// Get fills dst from a PE's elements, from index on, and returns when it is filled.
func (s Sym[T]) Get(dst []T, pe, index int) error {
	err := s.get(dst, pe, index)
	if err == nil {
		err = s.block.awaitGets(pe)
	}
	return s.fail("Get", pe, err)
}

// GetNBI starts a Get, which the next Quiet or Barrier completes. dst must be left alone until then.
func (s Sym[T]) GetNBI(dst []T, pe, index int) error {
	return s.fail("GetNBI", pe, s.get(dst, pe, index))
}

func (s Sym[T]) get(dst []T, pe, index int) error {
	if !s.holds(index, len(dst)) {
		return s.check(index, len(dst))
	}
	return s.block.window.Get(cast.Bytes(dst), pe, s.at(index))
}

func (d *domain) awaitGets(pe int) error {
	if d.window.Shared(pe) != nil { // The gets were plain copies.
		return nil
	}
	return d.window.Flush(pe)
}

// PutSignal is Put, and then an atomic update of signal[0] on the same PE, by mpi.Replace or mpi.Sum.
// A PE that sees the update, as WaitUntil does, also sees this call's data. It needs no Quiet.
func (s Sym[T]) PutSignal(src []T, pe, index int, signal Sym[uint64], value uint64, op mpi.Op) error {
	return s.fail("PutSignal", pe, s.putSignal(src, pe, index, signal, value, op))
}

func (s Sym[T]) putSignal(src []T, pe, index int, signal Sym[uint64], value uint64, op mpi.Op) error {
	if err := signal.check(0, 1); err != nil {
		return fmt.Errorf("signal: %w", err)
	}
	if op != mpi.Replace && op != mpi.Sum {
		return fmt.Errorf("%w: a signal takes Replace or Sum, not %v", mpi.ErrOp, op)
	}
	if s.block != nil && s.block.domain != signal.block.domain {
		return fmt.Errorf("%w: the signal belongs to another World", mpi.ErrArg)
	}
	update, err := core.Operation(signal.block.kind, op, value)
	if err := cmp.Or(err, s.put(src, pe, index)); err != nil {
		return err
	}
	_, err = s.block.window.Atomic(update, pe, signal.offset, osc.Signal)
	return err
}
