package job

import (
	"context"
	"slices"
	"time"

	"github.com/starling-mpi/starling/internal/sys/container"
)

// A waiter is a goroutine inside Await.
type waiter struct {
	ready  bool // One of its requests has completed.
	parked bool
	wake   chan struct{}
	node   container.Node[waiter] // It links the parked waiters.

	// These are for a wait that a context may end.
	ctx      context.Context
	withdraw func(*Request)
	unfollow func() bool

	// These are for Inspect.
	requests []*Request
	since    time.Duration // It is 0 until the wait is timed.
	stack    []uintptr     // It is nil until the wait is located.
}

// waiting is the engine's record of who waits.
type waiting struct {
	poller  *waiter
	parked  container.Queue[waiter]
	waking  int // It counts the waiters that are unparked, but not yet back under the lock.
	backoff backoff

	waitsUntilPoll int

	waiters  container.Pool[waiter]
	locating int // While this is not 0, each waiter notes its stack.
}

// A rank whose sends all complete at once must still hear from its peers, who may want it to slow
// down.
const waitsPerPoll = 64

// Wait waits for r, releases it and returns its outcome. It needs the lock, and lets go of it
// meanwhile.
func (e *Engine) Wait(r *Request) (Status, error) {
	if !r.Completed() {
		e.Await(r)
	}
	status, err := e.Release(r)
	e.pollIfDue()
	return status, err
}

// Await returns when one of the requests is complete or the engine has stopped. It needs the lock,
// and lets go of it meanwhile.
func (e *Engine) Await(requests ...*Request) { e.await(context.Background(), requests, nil) }

// AwaitContext is Await for one request. If ctx ends first it calls withdraw, with the lock held, which
// should complete r.
func (e *Engine) AwaitContext(ctx context.Context, r *Request, withdraw func(*Request)) {
	r.ctx = ctx
	e.await(ctx, []*Request{r}, withdraw)
	r.ctx = nil
}

func (e *Engine) await(ctx context.Context, requests []*Request, withdraw func(*Request)) {
	if slices.ContainsFunc(requests, (*Request).Completed) {
		return
	}
	w, id := e.waiters.Get()
	if w.wake == nil {
		w.wake, w.node.Item = make(chan struct{}, 1), w
	}
	for _, r := range requests {
		r.waiters, r.observed = append(r.waiters, w), true
		w.requests = append(w.requests, r)
	}
	w.ctx, w.withdraw = ctx, withdraw

	var gaveUpAt time.Duration
	for !w.ready && e.err == nil {
		if e.waking > 0 { // Those have work to do, and the last of them will see to the polling.
			e.noteShared()
		} else if e.poller == nil {
			if e.pollUntilReady(w) {
				break
			}
			e.background.takeOver()
			e.timeWaits(w)
			gaveUpAt = uptime()
		}
		if e.locating > 0 { // Locate wakes only those that were parked when it began, which may be during the last pause.
			w.locate()
		}
		e.followContext(w)
		e.park(w)
	}
	if gaveUpAt != 0 {
		e.noteParked(uptime() - gaveUpAt)
	}
	if e.poller == nil && e.waking == 0 {
		e.appointSuccessor()
	}

	for i, r := range requests {
		w.requests[i] = nil
		if len(r.waiters) > 0 {
			r.waiters = slices.DeleteFunc(r.waiters, func(other *waiter) bool { return other == w })
		}
	}
	if w.unfollow != nil {
		w.unfollow()
		w.unfollow = nil
	}
	w.ready, w.since, w.requests, w.stack, w.ctx = false, 0, w.requests[:0], nil, nil
	e.waiters.Put(id)
}

// followContext has the end of a waiter's context withdraw its request. That allocates, so it is put off until
// the wait has lasted a few polls or the waiter parks.
func (e *Engine) followContext(w *waiter) {
	if w.unfollow == nil && w.ctx.Done() != nil {
		r, generation, withdraw := w.requests[0], w.requests[0].generation, w.withdraw
		w.unfollow = context.AfterFunc(w.ctx, func() {
			e.Lock()
			defer e.Unlock()
			if r.generation == generation && !r.Completed() && e.err == nil {
				withdraw(r)
			}
		})
	}
}

// appointSuccessor finds someone to poll for those who still wait.
func (e *Engine) appointSuccessor() {
	switch {
	case e.parked.Last != nil:
		e.unpark(e.parked.Last.Item)
	case len(e.signalled) > 0:
		e.background.takeOver()
	}
}

func (e *Engine) park(w *waiter) {
	w.parked = true
	e.parked.Push(&w.node)
	e.Unlock()
	<-w.wake
	e.Lock()
	e.waking--
}

func (e *Engine) unpark(w *waiter) {
	w.parked = false
	e.parked.Remove(&w.node)
	e.waking++
	w.wake <- struct{}{}
}
