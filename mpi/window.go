package mpi

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/sys/cast"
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
type Window[T any] struct{ window *core.Window }

// AllocWindow makes a window with n zeroed elements on this rank. It is collective, and fails on all
// ranks or on none. The memory costs only what is touched, and the ranks of a node share it directly,
// which makes this the fastest kind of window.
func AllocWindow[T any](c *Comm, n int) (*Window[T], error) {
	plan := core.WindowPlan{Allocate: true, Size: n * cast.SizeOf[T]()}
	if n < 0 {
		plan.Failure = fmt.Errorf("%w: the length, %d, is negative", ErrArg, n)
	} else if size := cast.SizeOf[T](); n > core.MaxOffset/max(size, 1) {
		plan.Failure = fmt.Errorf("%w: %d elements of %d bytes are more than any machine has", ErrArg, n, size)
	}
	return newWindow[T](c, "AllocWindow", plan)
}

// NewWindow makes a window of memory that the caller has, which may be a mem.Region's. It is
// collective, and fails on all ranks or on none. Other ranks reach the memory through this rank's
// background goroutine or its network adapter, even within a node.
func NewWindow[T any](c *Comm, local []T) (*Window[T], error) {
	var plan core.WindowPlan
	if !cast.Aligned(local) {
		plan.Failure = fmt.Errorf("%w: the memory is not aligned for %v", ErrBuffer, reflect.TypeFor[T]())
	} else if datatype.Of[T]().Err() == nil {
		plan.Memory = cast.Bytes(local)
		plan.Size = len(plan.Memory)
	}
	return newWindow[T](c, "NewWindow", plan)
}

func newWindow[T any](c *Comm, call string, plan core.WindowPlan) (*Window[T], error) {
	element := datatype.Of[T]()
	if plan.Unit, plan.Kind = cast.SizeOf[T](), element.Kind(); element.Err() != nil {
		plan.Failure = element.Err()
	} else if plan.Unit == 0 {
		plan.Failure = fmt.Errorf("%w: %v has size 0", ErrBuffer, reflect.TypeFor[T]())
	}
	w, err := c.core().NewWindow(plan)
	if err != nil {
		return nil, c.core().CallError(call, err)
	}
	return &Window[T]{w}, nil
}

func (w *Window[T]) core() *core.Window {
	if w == nil || w.window == nil {
		return core.NullWindow
	}
	return w.window
}

// A generic method is compiled in its user's package, which does not import the core. It can inline the core's
// methods only through functions of this package, such as these three.

func offset(w *core.Window, index int) int { return w.Offset(index) }
func number(w *core.Window) reflect.Kind   { return w.Number() }

func windowError(w *core.Window, call string, rank int, err error) error {
	if err == nil {
		return nil
	}
	return w.CallError(call, rank, err)
}

// accessError gives the error of an access to n elements at an index its final form. It words a bad range in elements.
func (w *Window[T]) accessError(call string, rank, index, n int, err error) error {
	if errors.Is(err, ErrBuffer) && w.core().Err() == nil {
		err = fmt.Errorf("%w: %d elements at index %d lie outside a window of %d", ErrBuffer, n, index, w.core().Len(rank)/cast.SizeOf[T]())
	}
	return windowError(w.core(), call, rank, err)
}

// Local returns this rank's slice. It means nothing after Free.
func (w *Window[T]) Local() []T { return w.Shared(w.core().Rank()) }

// Shared returns a rank's slice if this rank can address it directly, and otherwise nil. It can address
// its own, and those on its node of a window from AllocWindow. The slice means nothing after Free.
func (w *Window[T]) Shared(rank int) []T { return cast.Slice[T](w.core().Shared(rank)) }

// Put copies src to a rank's slice, from index on.
func (w *Window[T]) Put(src []T, rank, index int) error {
	c := w.core()
	if err := c.Put(cast.Bytes(src), rank, offset(c, index)); err != nil {
		return w.accessError("Put", rank, index, len(src), err)
	}
	return nil
}

// Get fills dst from a rank's slice, from index on. dst must be left alone until the Get is complete.
func (w *Window[T]) Get(dst []T, rank, index int) error {
	c := w.core()
	if err := c.Get(cast.Bytes(dst), rank, offset(c, index)); err != nil {
		return w.accessError("Get", rank, index, len(dst), err)
	}
	return nil
}

// PutView is Put for any layouts. It fills what datatype.View(slice, origin, count, t) would be on that
// rank, which must have src's size.
func (w *Window[T]) PutView(src Buffer, rank, origin, count int, t *datatype.Type) error {
	c := w.core()
	return windowError(c, "PutView", rank, c.PutView(src, rank, offset(c, origin), count, t))
}

// GetView is the reverse of PutView.
func (w *Window[T]) GetView(dst Buffer, rank, origin, count int, t *datatype.Type) error {
	c := w.core()
	return windowError(c, "GetView", rank, c.GetView(dst, rank, offset(c, origin), count, t))
}

// Fence is collective. It completes the operations that all ranks have started, and orders their
// plain loads and stores too.
func (w *Window[T]) Fence() error { return windowError(w.core(), "Fence", Undefined, w.core().Fence()) }

// Flush completes this rank's operations on one rank, at both ends. It is a full memory fence.
func (w *Window[T]) Flush(rank int) error {
	return windowError(w.core(), "Flush", rank, w.core().Flush(rank))
}

// FlushAll is Flush for all ranks.
func (w *Window[T]) FlushAll() error {
	return windowError(w.core(), "FlushAll", Undefined, w.core().FlushAll())
}

// Lock waits until nobody else has a rank's lock, and takes it. Waiters are served in order of arrival.
// A lock binds only those who take it, other goroutines of this rank included, and is not reentrant.
func (w *Window[T]) Lock(rank int) error {
	return windowError(w.core(), "Lock", rank, w.core().Lock(rank, true))
}

// RLock is Lock for a holder that shares the lock with others of its kind. As with a sync.RWMutex, it
// waits behind a Lock that waits.
func (w *Window[T]) RLock(rank int) error {
	return windowError(w.core(), "RLock", rank, w.core().Lock(rank, false))
}

// Unlock is Flush, and then undoes one Lock or RLock, which any goroutine of this rank may have made.
func (w *Window[T]) Unlock(rank int) error {
	return windowError(w.core(), "Unlock", rank, w.core().Unlock(rank))
}

// LockAll is RLock for each rank in turn, from 0. It is not collective.
func (w *Window[T]) LockAll() error {
	return windowError(w.core(), "LockAll", Undefined, w.core().LockAll())
}

// UnlockAll is FlushAll, and then undoes one LockAll.
func (w *Window[T]) UnlockAll() error {
	return windowError(w.core(), "UnlockAll", Undefined, w.core().UnlockAll())
}

// Free is collective. It completes all operations, releases the locks that are still held and ends the
// window. Later calls fail with ErrClosed. Finalize frees the windows that are left.
func (w *Window[T]) Free() error { return windowError(w.core(), "Free", Undefined, w.core().Free()) }
