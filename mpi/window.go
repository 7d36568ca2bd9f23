package mpi

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core/window"
	"github.com/starling-mpi/starling/osc"
)

// A Window is a slice on each rank of a communicator that all those ranks can read and write. The
// slices may differ in length. An index counts elements of T, and an access outside the target's slice
// is ErrBuffer at the caller.
//
// Access needs no epoch and no help from the target. Put and Accumulate have finished with src when
// they return; they and Get complete at the next Fence, Flush or Unlock. Puts and Gets have no order
// until then.
//
// A Window outlives its communicator, and its collectives, Fence and Free, have an order of their own.
type Window[T any] struct {
	windowHandle
	maxIndex int          // No larger one is inside any window, or safe to scale.
	number   reflect.Kind // It is Invalid unless T is a number of 4 or 8 bytes.
}

type windowHandle = window.Handle

// AllocWindow makes a window with n zeroed elements on this rank. It is collective, and fails on all
// ranks or on none. The memory costs only what is touched, and the ranks of a node share it directly,
// which makes this the fastest kind of window.
func AllocWindow[T any](c *Comm, n int) (*Window[T], error) {
	plan := window.Plan{Allocate: true, Size: n * window.SizeOf[T]()}
	if n < 0 {
		plan.Failure = fmt.Errorf("%w: the length, %d, is negative", ErrArg, n)
	} else if size := window.SizeOf[T](); n > window.MaxOffset/max(size, 1) {
		plan.Failure = fmt.Errorf("%w: %d elements of %d bytes are more than any machine has", ErrArg, n, size)
	}
	return newWindow[T](c, "AllocWindow", plan)
}

// NewWindow makes a window of memory that the caller has, which may be a mem.Region's. It is
// collective, and fails on all ranks or on none. Other ranks reach the memory through this rank's
// background goroutine or its network adapter, even within a node.
func NewWindow[T any](c *Comm, local []T) (*Window[T], error) {
	var plan window.Plan
	if !window.Aligned(local) {
		plan.Failure = fmt.Errorf("%w: the memory is not aligned for %v", ErrBuffer, reflect.TypeFor[T]())
	} else if datatype.Of[T]().Err() == nil {
		plan.Memory = window.Bytes(local)
		plan.Size = len(plan.Memory)
	}
	return newWindow[T](c, "NewWindow", plan)
}

func newWindow[T any](c *Comm, call string, plan window.Plan) (*Window[T], error) {
	c = c.orNull()
	element := datatype.Of[T]()
	if plan.Element = window.SizeOf[T](); element.Err() != nil {
		plan.Failure = element.Err()
	} else if plan.Element == 0 {
		plan.Failure = fmt.Errorf("%w: %v has size 0", ErrBuffer, reflect.TypeFor[T]())
	}
	group, err := newWindowGroup(c, call)
	if err != nil {
		return nil, c.session.callError(call, err)
	}
	bytes, err := c.session.windows.New(group, plan)
	if err != nil {
		return nil, c.session.callError(call, err)
	}
	w := &Window[T]{windowHandle: window.HandleOf(bytes), maxIndex: window.MaxOffset / plan.Element}
	if number := osc.Number(element.Kind()); number != nil && number.Size() == plan.Element {
		w.number = element.Kind()
	}
	return w, nil
}

// core returns nil for a nil or zero Window.
func (w *Window[T]) core() *window.Window {
	if w == nil {
		return nil
	}
	return window.Unwrap(w.windowHandle)
}

var errNullWindow = fmt.Errorf("%w: the window is nil", ErrArg)

// windowError gives the error of a window's call its final form. It returns nil for nil.
func windowError(w *window.Window, call string, rank int, err error) error {
	switch {
	case w == nil:
		return &Error{Call: call, Rank: Undefined, Peer: Undefined, Err: errNullWindow}
	case errors.Is(err, window.ErrNotLocked):
		err = fmt.Errorf("%w: %w", ErrArg, err)
	}
	return w.Error(call, rank, err)
}

// accessError is windowError for n elements at an index. It words a bad range in elements.
func (w *Window[T]) accessError(call string, rank, index, n int, err error) error {
	if core := w.core(); errors.Is(err, ErrBuffer) {
		err = fmt.Errorf("%w: %d elements at index %d lie outside a window of %d", ErrBuffer, n, index, core.Len(rank)/window.SizeOf[T]())
	}
	return windowError(w.core(), call, rank, err)
}

// offset scales an index to bytes. One that is too far out for that stays too far out.
func (w *Window[T]) offset(index int) int {
	if index > w.maxIndex || index < -w.maxIndex {
		return -2 * window.MaxOffset
	}
	return index * window.SizeOf[T]()
}

// Local returns this rank's slice. It means nothing after Free.
func (w *Window[T]) Local() []T {
	if w.core() == nil {
		return nil
	}
	return w.Shared(w.core().Rank())
}

// Shared returns a rank's slice if this rank can address it directly, and otherwise nil. It can address
// its own, and those on its node of a window from AllocWindow. The slice means nothing after Free.
func (w *Window[T]) Shared(rank int) []T {
	if w.core() == nil {
		return nil
	}
	return window.Elements[T](w.core().Shared(rank))
}

// Put copies src to a rank's slice, from index on.
func (w *Window[T]) Put(src []T, rank, index int) (err error) {
	if core := w.core(); core != nil {
		if err = core.Put(window.Bytes(src), rank, w.offset(index)); err == nil {
			return nil
		}
	}
	return w.accessError("Put", rank, index, len(src), err)
}

// Get fills dst from a rank's slice, from index on. dst must be left alone until the Get is complete.
func (w *Window[T]) Get(dst []T, rank, index int) (err error) {
	if core := w.core(); core != nil {
		if err = core.Get(window.Bytes(dst), rank, w.offset(index)); err == nil {
			return nil
		}
	}
	return w.accessError("Get", rank, index, len(dst), err)
}

// PutView is Put for any layouts. It fills what datatype.View(slice, origin, count, t) would be on that
// rank, which must have src's size.
func (w *Window[T]) PutView(src Buffer, rank, origin, count int, t *datatype.Type) error {
	return w.call("PutView", rank, func(core *window.Window) error { return core.PutView(src, rank, w.offset(origin), count, t) })
}

// GetView is the reverse of PutView.
func (w *Window[T]) GetView(dst Buffer, rank, origin, count int, t *datatype.Type) error {
	return w.call("GetView", rank, func(core *window.Window) error { return core.GetView(dst, rank, w.offset(origin), count, t) })
}

func (w *Window[T]) call(name string, rank int, f func(*window.Window) error) (err error) {
	core := w.core()
	if core != nil {
		if err = f(core); err == nil {
			return nil
		}
	}
	return windowError(core, name, rank, err)
}

// Fence is collective. It completes the operations that all ranks have started, and orders their
// plain loads and stores too.
func (w *Window[T]) Fence() error { return w.call("Fence", Undefined, (*window.Window).Fence) }

// Flush completes this rank's operations on one rank, at both ends. It is a full memory fence.
func (w *Window[T]) Flush(rank int) (err error) {
	core := w.core()
	if core != nil {
		if err = core.Flush(rank); err == nil {
			return nil
		}
	}
	return windowError(core, "Flush", rank, err)
}

// FlushAll is Flush for all ranks.
func (w *Window[T]) FlushAll() error { return w.call("FlushAll", Undefined, (*window.Window).FlushAll) }

// Lock waits until nobody else has a rank's lock, and takes it. Waiters are served in order of arrival.
// A lock binds only those who take it, other goroutines of this rank included, and is not reentrant.
func (w *Window[T]) Lock(rank int) error {
	return w.call("Lock", rank, func(core *window.Window) error { return core.Lock(rank, true) })
}

// RLock is Lock for a holder that shares the lock with others of its kind. As with a sync.RWMutex, it
// waits behind a Lock that waits.
func (w *Window[T]) RLock(rank int) error {
	return w.call("RLock", rank, func(core *window.Window) error { return core.Lock(rank, false) })
}

// Unlock is Flush, and then undoes one Lock or RLock, which any goroutine of this rank may have made.
func (w *Window[T]) Unlock(rank int) error {
	return w.call("Unlock", rank, func(core *window.Window) error { return core.Unlock(rank) })
}

// LockAll is RLock for each rank in turn, from 0. It is not collective.
func (w *Window[T]) LockAll() error { return w.call("LockAll", Undefined, (*window.Window).LockAll) }

// UnlockAll is FlushAll, and then undoes one LockAll.
func (w *Window[T]) UnlockAll() error {
	return w.call("UnlockAll", Undefined, (*window.Window).UnlockAll)
}

// Free is collective. It completes all operations, releases the locks that are still held and ends the
// window. Later calls fail with ErrClosed. Finalize frees the windows that are left.
func (w *Window[T]) Free() error {
	if w.core() == nil {
		return nil
	}
	return w.call("Free", Undefined, (*window.Window).Free)
}
