//go:build cgo && linux

package ucx

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/osc/internal/am"
)

// An adapter's atomics need not be atomic against the processor's. So every operation on an integer
// goes through UCX, even from the integer's own rank, and none on any other element does.

func isInteger(kind reflect.Kind) bool {
	return kind == reflect.Int32 || kind == reflect.Uint32 || kind == reflect.Int64 || kind == reflect.Uint64
}

// native returns UCX's operation for a code, if it has one.
func native(code osc.Code) (ucx.Atomic, bool) {
	switch code.Op() {
	case op.Sum:
		return ucx.Add, true
	case op.BitAnd:
		return ucx.And, true
	case op.BitOr:
		return ucx.Or, true
	case op.BitXor:
		return ucx.Xor, true
	case op.Replace:
		return ucx.Swap, true
	}
	return 0, false
}

// updates describes the updates of a target that may be in flight. UCX keeps no order among them.
type updates struct {
	last       uint64   // It is the target's count of operations at the last update.
	start, end int      // All the updates lie within these bytes.
	commuting  osc.Code // It is their code, if all have the same and it commutes with itself, and otherwise 0.
}

// awaitUpdates flushes the earlier updates if their order against a new operation could show.
func (w *window) awaitUpdates(t *target, start, end int, commuting osc.Code) error {
	u := &t.updates
	if u.last <= t.flushed || end <= u.start || u.end <= start || commuting != 0 && commuting == u.commuting {
		return nil
	}
	return w.flush(t)
}

// update starts one of UCX's own operations, which the next flush completes.
func (w *window) update(t *target, a osc.Atomic, operation ucx.Atomic, offset int) error {
	now := updates{start: offset, end: offset + a.Width(), commuting: commuting(a.Code, operation)}
	if err := w.admit(t); err != nil {
		return err
	}
	if before := t.updates; before.last > t.flushed {
		now.start, now.end = min(now.start, before.start), max(now.end, before.end)
		if now.commuting != before.commuting {
			now.commuting = 0
		}
	}
	now.last = t.started
	t.updates = now
	return t.Update(nil, operation, a.Operand, offset, a.Width())
}

func commuting(code osc.Code, operation ucx.Atomic) osc.Code {
	if operation == ucx.Swap {
		return 0
	}
	return code
}

func (w *window) Atomic(a osc.Atomic, rank, offset int, when osc.Completion) (uint64, error) {
	if when == osc.Signal {
		if err := w.Flush(rank); err != nil {
			return 0, err
		}
	}
	if !isInteger(a.Kind) {
		return w.Window.Atomic(a, rank, offset, when)
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	t, err := w.target(rank)
	if err != nil {
		return 0, err
	}
	operation, isNative := native(a.Code)
	if isNative && when != osc.Now {
		if err := w.awaitUpdates(t, offset, offset+a.Width(), commuting(a.Code, operation)); err != nil {
			return 0, err
		}
		return 0, w.update(t, a, operation, offset)
	}
	if err := w.awaitUpdates(t, offset, offset+a.Width(), 0); err != nil {
		return 0, err
	}
	return w.fetch(t, a, offset)
}

func (w *window) fetch(t *target, a osc.Atomic, offset int) (uint64, error) {
	attempt := attempt{Atomic: a, offset: offset, previous: make([]byte, a.Width())}
	for {
		if err := w.wait(t, func(r *job.Request) error { return attempt.start(r, t) }); err != nil {
			return 0, err
		}
		if attempt.succeeded() {
			return integer(attempt.previous), nil
		}
	}
}

// An attempt is a fetching operation. One that UCX lacks is a compare-and-swap on a guess, which starts
// as 0 and then is the value that the last try found.
type attempt struct {
	osc.Atomic
	offset   int
	guess    uint64
	previous []byte
	request  *job.Request
}

func (a *attempt) start(r *job.Request, t *target) error {
	switch operation, isNative := native(a.Code); {
	case isNative:
		return t.Fetch(r, a.previous, operation, a.Operand, a.offset)
	case a.Code == osc.Load:
		return t.Fetch(r, a.previous, ucx.Add, 0, a.offset)
	case a.Code == osc.CompareSwap:
		return t.CompareSwap(r, a.previous, a.Expected, a.Operand, a.offset)
	}
	return t.CompareSwap(r, a.previous, a.guess, a.Next(a.guess), a.offset)
}

func (a *attempt) succeeded() bool {
	if _, isNative := native(a.Code); isNative || a.Code == osc.Load || a.Code == osc.CompareSwap {
		return true
	}
	guess := a.guess
	a.guess = integer(a.previous)
	return a.guess == guess || a.Next(a.guess) == a.guess
}

func integer(bytes []byte) uint64 {
	if len(bytes) == 4 {
		return uint64(binary.NativeEndian.Uint32(bytes))
	}
	return binary.NativeEndian.Uint64(bytes)
}

func (w *window) Accumulate(src datatype.Buffer, rank, offset int, o op.Op) error {
	a := osc.Atomic{Kind: src.Type().Kind()}
	if !am.HoldsWords(src) || !isInteger(a.Kind) {
		return w.Window.Accumulate(src, rank, offset, o)
	}
	a.Code = osc.CodeOf(o)
	operands, _ := src.Bytes()
	w.engine.Lock()
	defer w.engine.Unlock()
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	operation, isNative := native(a.Code)
	if !isNative {
		return w.accumulateBySwapping(t, a, operands, offset)
	}
	err = w.awaitUpdates(t, offset, offset+len(operands), commuting(a.Code, operation))
	for i := 0; i < len(operands) && err == nil; i += a.Width() {
		a.Operand = integer(operands[i:][:a.Width()])
		err = w.update(t, a, operation, offset+i)
	}
	return err
}

// accumulateBySwapping keeps many attempts in flight, so that they share their round trips.
func (w *window) accumulateBySwapping(t *target, a osc.Atomic, operands []byte, offset int) error {
	err := w.awaitUpdates(t, offset, offset+len(operands), 0)
	var attempts []attempt
	for next := 0; err == nil && (next < len(operands) || len(attempts) > 0); {
		for ; next < len(operands) && len(attempts) < maxUnflushed; next += a.Width() {
			a.Operand = integer(operands[next:][:a.Width()])
			attempts = append(attempts, attempt{Atomic: a, offset: offset + next, previous: make([]byte, a.Width())})
		}
		err = w.try(t, attempts)
		attempts = slices.DeleteFunc(attempts, func(a attempt) bool { return a.request == nil })
	}
	return err
}

// try makes each attempt once, and clears the request of those that succeed.
func (w *window) try(t *target, attempts []attempt) (err error) {
	for i := range attempts {
		if attempts[i].request, err = w.begin(t, func(r *job.Request) error { return attempts[i].start(r, t) }); err != nil {
			return err
		}
	}
	for i := range attempts {
		if _, err := w.engine.Wait(attempts[i].request); err != nil {
			return err
		}
		if attempts[i].succeeded() {
			attempts[i].request = nil
		}
	}
	return nil
}
