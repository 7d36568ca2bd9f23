package shmem

import (
	"cmp"
	"context"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/osc"
)

// A Word is a number that can be updated atomically. Load, Update, FetchOp, CompareSwap and the signal
// of PutSignal are atomic against each other, from whichever PEs they come, but not against Put, Get or
// plain access. One PE's updates of an element apply in the order of its calls.
type Word interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Load returns one of a PE's elements. A loop of Loads gives way to other PEs and goroutines.
func Load[T Word](s Sym[T], pe, index int) (T, error) {
	bits, err := s.fetch(osc.Atomic{Code: osc.Load}, pe, index)
	return cast.FromBits[T](bits), s.fail("Load", pe, err)
}

// Update sets one of a PE's elements to op of itself and v. op is built in, and mpi.Replace stores v.
// Quiet, Barrier and Mutex.Unlock complete it.
func Update[T Word](s Sym[T], v T, pe, index int, op mpi.Op) error {
	_, err := s.combine(cast.Bits(v), pe, index, op, osc.ByFlush)
	return s.fail("Update", pe, err)
}

// FetchOp is an Update that is complete when it returns, and returns the previous value.
func FetchOp[T Word](s Sym[T], v T, pe, index int, op mpi.Op) (T, error) {
	bits, err := s.combine(cast.Bits(v), pe, index, op, osc.Now)
	return cast.FromBits[T](bits), s.fail("FetchOp", pe, err)
}

// CompareSwap stores v in one of a PE's elements if that has the same bits as old, and returns its
// previous value.
func CompareSwap[T Word](s Sym[T], old, v T, pe, index int) (T, error) {
	bits, err := s.fetch(osc.Atomic{Code: osc.CompareSwap, Operand: cast.Bits(v), Expected: cast.Bits(old)}, pe, index)
	return cast.FromBits[T](bits), s.fail("CompareSwap", pe, err)
}

func (s Sym[T]) combine(operand uint64, pe, index int, op mpi.Op, when osc.Completion) (previous uint64, err error) {
	if !s.holds(index, 1) {
		return 0, s.check(index, 1)
	}
	if op == mpi.Sum {
		if previous, ok := s.block.window.TryAdd(s.block.kind, operand, pe, s.at(index)); ok {
			return previous, nil
		}
	}
	a, err := core.Operation(s.block.kind, op, operand)
	if err != nil {
		return 0, err
	}
	return s.block.window.Atomic(a, pe, s.at(index), when)
}

func (s Sym[T]) fetch(a osc.Atomic, pe, index int) (previous uint64, err error) {
	if !s.holds(index, 1) {
		return 0, s.check(index, 1)
	}
	a.Kind = s.block.kind
	return s.block.window.Atomic(a, pe, s.at(index), osc.Now)
}

// WaitUntil watches one of this PE's elements until ready accepts its value, and returns that value.
// Other PEs should change the element with an atomic call or PutSignal.
//
// It fails when ctx ends, with an error that matches ctx.Err(), and when s is freed or the job fails.
// After some milliseconds it sleeps between looks, and may then notice a change a millisecond late.
func WaitUntil[T Word](ctx context.Context, s Sym[T], index int, ready func(T) bool) (v T, err error) {
	if s.block == nil {
		return v, noJobError("WaitUntil", zeroSym)
	}
	b := s.block
	if err := s.check(index, 1); err != nil {
		return v, b.fail("WaitUntil", err)
	}
	if ctx == nil || ready == nil {
		return v, b.fail("WaitUntil", fmt.Errorf("%w: ctx or ready is nil", mpi.ErrArg))
	}
	load, word := osc.Atomic{Kind: b.kind, Code: osc.Load}, b.window.Shared(b.window.Rank())[s.at(index):]
	var retired error
	err = b.window.Await(ctx, func() bool {
		v = cast.FromBits[T](load.Apply(word))
		retired = b.err()
		return retired != nil || ready(v)
	})
	return v, b.fail("WaitUntil", cmp.Or(err, retired))
}
