package mpi

import (
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/osc"
)

// Accumulate sets each element of a rank's slice, from index on, to op of itself and the element of src.
// op must be built in; Replace makes this an atomic Put.
//
// Each element is updated atomically against Accumulate, Load, FetchOp and CompareSwap from all ranks,
// but not against Put, Get or plain access. One rank's updates of an element apply in the order made.
func (w *Window[T]) Accumulate(src []T, rank, index int, op Op) error {
	c := w.core()
	if err := c.Accumulate(Slice(src), rank, offset(c, index), op); err != nil {
		return w.accessError("Accumulate", rank, index, len(src), err)
	}
	return nil
}

// Load reads one element atomically. Like FetchOp and CompareSwap, it needs T to be a number of 4 or 8
// bytes, and is complete when it returns. A loop of these calls that changes nothing gives way to other
// ranks and goroutines.
func (w *Window[T]) Load(rank, index int) (T, error) {
	return w.atomic("Load", osc.Atomic{Code: osc.Load}, rank, index)
}

// FetchOp is Accumulate for one element, and returns its previous value.
func (w *Window[T]) FetchOp(v T, rank, index int, op Op) (previous T, err error) {
	var a osc.Atomic
	if c := w.core(); number(c) != reflect.Invalid {
		if op == Sum {
			if bits, ok := c.TryAdd(number(c), cast.Bits(v), rank, offset(c, index)); ok {
				return cast.FromBits[T](bits), nil
			}
		}
		if a, err = core.Operation(number(c), op, cast.Bits(v)); err != nil {
			return previous, windowError(c, "FetchOp", rank, err)
		}
	}
	return w.atomic("FetchOp", a, rank, index)
}

// CompareSwap stores v in an element if that has the same bits as old, and returns its previous value.
func (w *Window[T]) CompareSwap(old, v T, rank, index int) (T, error) {
	return w.atomic("CompareSwap", osc.Atomic{Code: osc.CompareSwap, Operand: cast.Bits(v), Expected: cast.Bits(old)}, rank, index)
}

func (w *Window[T]) atomic(call string, a osc.Atomic, rank, index int) (previous T, err error) {
	c := w.core()
	if a.Kind = number(c); a.Kind == reflect.Invalid {
		return previous, windowError(c, call, rank, fmt.Errorf("%w: %v is not a number of 4 or 8 bytes", ErrOp, reflect.TypeFor[T]()))
	}
	bits, err := c.Atomic(a, rank, offset(c, index), osc.Now)
	if err != nil {
		return previous, w.accessError(call, rank, index, 1, err)
	}
	return cast.FromBits[T](bits), nil
}
