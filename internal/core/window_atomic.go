package core

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
)

var sum = osc.CodeOf(op.Sum)

// Operation returns the Atomic that applies o to a number of some kind.
func Operation(kind reflect.Kind, o op.Op, operand uint64) (osc.Atomic, error) {
	if o == op.Sum { // Sum applies to every number.
		return osc.Atomic{Kind: kind, Code: sum, Operand: operand}, nil
	}
	a := osc.Atomic{Kind: kind, Code: osc.CodeOf(o), Operand: operand}
	return a, checkWindowOp(o, a.Type())
}

func checkWindowOp(o op.Op, t *datatype.Type) error {
	_, err := o.For(t)
	if err == nil && osc.CodeOf(o) == 0 {
		err = fmt.Errorf("%w: a window takes only built-in operations, since another rank cannot call %v; use Lock, Get and Put", op.ErrInvalid, o)
	}
	return err
}

// Atomic performs an operation on the number at offset, which is aligned for it. Its Kind is the
// window's Number, and its Code is osc.Load, osc.CompareSwap or from Operation.
func (w *Window) Atomic(a osc.Atomic, rank, offset int, when osc.Completion) (previous uint64, err error) {
	if word, ok := w.direct(rank, offset, a.Width()); ok && w.targets[rank].atomics && a.Kind != reflect.Complex64 {
		previous = a.Apply(word)
		err = w.Err() // A Free meanwhile has made the memory meaningless.
	} else {
		previous, err = w.handOver(a, rank, offset, when)
	}
	if changedNothing(a, previous) && when == osc.Now && w.idleAtomics.Add(1)%idleAtomicsPerYield == 0 {
		w.pollAndYield()
	}
	return previous, err
}

// TryAdd is a short cut through Atomic for the commonest operation, an addition to an 8-byte integer in
// mapped memory. If it reports false, call Atomic.
func (w *Window) TryAdd(kind reflect.Kind, operand uint64, rank, offset int) (previous uint64, ok bool) {
	word, ok := w.direct(rank, offset, 8)
	if !ok || !w.targets[rank].atomics || operand == 0 || kind != reflect.Int64 && kind != reflect.Uint64 {
		return 0, false
	}
	return shm.At[atomic.Uint64](word).Add(operand) - operand, w.closed.Load() == nil
}

func (w *Window) handOver(a osc.Atomic, rank, offset int, when osc.Completion) (uint64, error) {
	if err := w.enterFor(rank); err != nil {
		return 0, err
	}
	defer w.leave()
	if err := w.checkRun(rank, offset, a.Width()); err != nil {
		return 0, err
	}
	return w.component.Atomic(a, rank, offset, when)
}

// A caller whose operations change nothing is probably waiting for another rank, which may need this
// one's core, or its engine.
const idleAtomicsPerYield = 32

// changedNothing knows the operations that are used to wait: loads, swaps and additions of 0.
func changedNothing(a osc.Atomic, previous uint64) bool {
	switch a.Code {
	case sum:
		return a.Operand == 0
	case osc.Load:
		return true
	case osc.CompareSwap:
		return previous != a.Expected || previous == a.Operand
	}
	return previous == a.Operand || a.Operand == 0
}

func (w *Window) pollAndYield() {
	w.engine.Lock()
	defer w.engine.Unlock()
	w.engine.TryBesideOthers()
}

// Accumulate combines the elements of src, which lie one after another, into those at offset, each atomically. It has
// finished with src when it returns, and completes by the next flush.
func (w *Window) Accumulate(src datatype.Buffer, rank, offset int, o op.Op) error {
	if err := w.enterFor(rank); err != nil {
		return err
	}
	defer w.leave()
	t := src.Type()
	if err := checkWindowOp(o, t); err != nil {
		return err
	}
	_, extent := t.Extent()
	if err := w.checkRun(rank, offset, src.Count()*extent); err != nil || src.Size() == 0 {
		return err
	}
	if memory := w.targets[rank].memory; memory != nil && datatype.Overlap(src, datatype.Slice(memory[offset:][:src.Count()*extent])) {
		copied := datatype.View(make([]byte, src.Count()*extent), 0, src.Count(), t)
		datatype.Copy(copied, src)
		src = copied
	}
	return w.component.Accumulate(src, rank, offset, o)
}

// A direct store wakes nobody. So a waiter polls, and then sleeps for longer and longer.
const (
	pollBeforeSleeping = 2 * time.Millisecond
	pollsPerClockRead  = 8 // On an oversubscribed host, each poll may yield for milliseconds.
	firstSleep         = 50 * time.Microsecond
	longestSleep       = time.Millisecond
)

// Await returns once ready does, which reads this rank's memory with atomic loads, or else when ctx
// ends or the window closes. It calls ready on the caller's goroutine, with no lock held.
func (w *Window) Await(ctx context.Context, ready func() bool) error {
	var start time.Time
	for polls := 1; ; polls++ {
		if w.Err() != nil || ready() {
			return w.Err()
		}
		w.pollAndYield()
		if polls%pollsPerClockRead != 0 {
			continue
		}
		if start.IsZero() {
			start = time.Now()
		}
		if ctx.Err() != nil || time.Since(start) > pollBeforeSleeping {
			return w.awaitAsleep(ctx, ready)
		}
	}
}

// awaitAsleep leaves polling to the engine's background goroutine, which answers other ranks at once.
// The request that asks for that also shows the wait to whoever looks for hangs, who may fail it.
func (w *Window) awaitAsleep(ctx context.Context, ready func() bool) (err error) {
	w.engine.Lock()
	r := w.engine.NewRequest()
	r.Call = job.Call{Name: "WaitUntil", Direction: job.FromPeer, Peer: AnySource}
	failed := w.engine.Attend(ctx, r)
	w.engine.Unlock()
	defer func() {
		w.engine.Lock()
		defer w.engine.Unlock()
		if !r.Completed() {
			r.Complete(nil)
		}
		_, failure := w.engine.Release(r)
		err = cmp.Or(err, failure)
	}()

	for sleep := firstSleep; w.Err() == nil && !ready(); sleep = min(2*sleep, longestSleep) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-failed:
			return w.Err()
		default:
			time.Sleep(sleep)
		}
	}
	return w.Err()
}
