package core

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
	"github.com/starling-mpi/starling/pml"
)

// A Window is one rank's access to the memory of a group. It checks each access, serves those to memory
// that it can address, and hands the rest to the osc component. Offsets count bytes, and errors are causes.
//
// A call counts itself among the users, for whom Free waits. Only direct access to allocated memory
// does not: that memory stays addressable, so a late access does no harm.
type Window struct {
	engine    *job.Driver
	comm      *Comm // It is the window's own, so its collectives have an order of their own.
	component osc.Window
	targets   []target
	unit      int          // It is the size of an element.
	maxIndex  int          // No larger one is inside any window, or safe to scale.
	number    reflect.Kind // It is Invalid unless an element is a number of 4 or 8 bytes.
	allocated bool
	unhold    func()
	closed    atomic.Pointer[error] // It says why no call may start.

	locks locks

	fencer  osc.Fencer // It is nil if a fence is a flush and a barrier.
	fencing sync.Mutex

	users    atomic.Int64
	idle     chan struct{} // It signals that the last user has left a closed window.
	draining sync.Mutex    // Whoever waits on idle holds it.
	freed    atomic.Bool
	released sync.Once

	idleAtomics atomic.Uint32 // It counts the atomic operations that changed nothing.
}

type target struct {
	size    int
	memory  []byte // It is nil unless this rank can address it.
	atomics bool   // The processor's atomic instructions may be used on memory.
}

var errWindowFreed = fmt.Errorf("%w: the window has been freed", job.ErrClosed)

// NullWindow stands for a handle that has no window. It has no ranks, and all calls on it fail.
var NullWindow = func() *Window {
	w := &Window{comm: nullComm}
	w.close(fmt.Errorf("%w: the window is nil", ErrArg))
	return w
}()

// Offset scales an index to bytes. One that is too far out for that stays too far out.
func (w *Window) Offset(index int) int {
	if index > w.maxIndex || index < -w.maxIndex {
		return -2 * MaxOffset
	}
	return index * w.unit
}

// Number returns the kind of the elements if they are numbers of 4 or 8 bytes, and otherwise reflect.Invalid.
func (w *Window) Number() reflect.Kind { return w.number }

// Rank returns this rank's place in the group.
func (w *Window) Rank() int { return w.comm.rank }

// Len returns the bytes in a rank's memory, or 0 if there is no such rank.
func (w *Window) Len(rank int) int {
	if !w.has(rank) {
		return 0
	}
	return w.targets[rank].size
}

// Shared returns a rank's memory if this rank can address it, as it can its own, and otherwise nil.
func (w *Window) Shared(rank int) []byte {
	if !w.has(rank) {
		return nil
	}
	return w.targets[rank].memory
}

func (w *Window) has(rank int) bool { return uint(rank) < uint(len(w.targets)) }

// CallError gives the error of a call on w its final form. The peer may be Undefined.
func (w *Window) CallError(call string, peer int, cause error) error {
	if w == NullWindow {
		cause = w.Err()
	}
	if !w.has(peer) {
		return w.comm.CallError(call, cause)
	}
	return w.comm.session.report(&Error{Call: call, Peer: peer, Err: cause, route: fmt.Sprintf(" on %d", peer)})
}

// Err returns why the window can no longer be used, or nil.
func (w *Window) Err() error {
	if why := w.closed.Load(); why != nil {
		return *why
	}
	return nil
}

func (w *Window) close(why error) { w.closed.CompareAndSwap(nil, &why) }

// enter begins a call, which ends with leave unless there is an error. Each is a full memory fence.
func (w *Window) enter() error {
	w.users.Add(1)
	err := w.Err()
	if err != nil {
		w.leave()
	}
	return err
}

func (w *Window) enterFor(rank int) error {
	if !w.has(rank) {
		return fmt.Errorf("%w: %s is not among the window's ranks, 0 to %d", ErrRank, constantName(rank), len(w.targets)-1)
	}
	return w.enter()
}

func (w *Window) leave() {
	if w.users.Add(-1) == 0 && w.closed.Load() != nil {
		select {
		case w.idle <- struct{}{}:
		default:
		}
	}
}

// Order makes this rank's updates so far take effect before its later ones to the same rank.
func (w *Window) Order() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	return w.component.Order()
}

// Flush completes this rank's operations on one rank. It is a full memory fence.
func (w *Window) Flush(rank int) error {
	if w.has(rank) && w.targets[rank].atomics {
		var fence atomic.Uint32 // It is on the stack, so that goroutines do not contend for it.
		fence.Add(1)
		return w.Err()
	}
	if err := w.enterFor(rank); err != nil {
		return err
	}
	defer w.leave()
	return w.component.Flush(rank)
}

// FlushAll is Flush for all ranks.
func (w *Window) FlushAll() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	return w.component.FlushAll()
}

// Fence is collective, and completes the operations of all ranks.
func (w *Window) Fence() error {
	if w.fencer != nil {
		return w.fenceInComponent()
	}
	if err := w.FlushAll(); err != nil {
		return err
	}
	return w.barrier("Fence")
}

func (w *Window) fenceInComponent() error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	w.fencing.Lock()
	defer w.fencing.Unlock()
	// To the watchdog it is a step of a collective that needs the next rank.
	next, tag := (w.comm.rank+1)%len(w.targets), pml.MinCollectiveTag-1
	return w.fencer.Fence(job.Call{Name: "Fence", Direction: job.FromPeer, Context: w.comm.label, Peer: next, Tag: tag})
}

func (w *Window) barrier(call string) error {
	return w.comm.queue.Run(&Collective{Kind: coll.Barrier, Name: call})
}

// Free is collective. It releases this rank's locks, completes its operations and ends the window.
func (w *Window) Free() error {
	if w == NullWindow {
		return nil
	}
	if w.freed.Swap(true) {
		return errWindowFreed
	}
	if err := w.Err(); err != nil {
		return err // The session frees what is left.
	}
	defer w.Releasing("Free")()
	err := w.shut(errWindowFreed)
	if err == nil {
		err = w.completeAll()
	}
	if err == nil {
		err = w.barrier("Free")
	}
	if err != nil {
		return err
	}
	return w.release()
}

// Releasing marks a collective call that only releases the window or a part of it, until end is called.
// Such a call is likely deferred, so it fails the job rather than hide a panic or an error for ever.
func (w *Window) Releasing(call string) (end func()) {
	return w.comm.session.watchdog.release(call, hang.Panicking(), panicGrace)
}

// shut refuses new calls, and gives up the locks that calls in progress may be waiting for.
func (w *Window) shut(why error) error {
	w.close(why)
	held := w.locks.takeAll()
	if len(held) == 0 {
		return nil
	}
	err := w.component.FlushAll()
	for _, h := range held {
		err = cmp.Or(err, w.unlock(h))
	}
	return err
}

// completeAll completes all that has been started on a closed window.
func (w *Window) completeAll() error {
	w.awaitUsers()
	return w.component.FlushAll()
}

func (w *Window) awaitUsers() {
	w.draining.Lock()
	defer w.draining.Unlock()
	for w.users.Load() > 0 {
		<-w.idle
	}
}

// release frees a closed window that no rank uses any more.
func (w *Window) release() (err error) {
	w.released.Do(func() {
		w.awaitUsers()
		err = w.component.Free()
		w.unhold()
		w.comm.release()
		w.comm.session.windows.remove(w)
	})
	return err
}
