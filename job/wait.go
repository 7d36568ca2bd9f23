package job

import (
	"context"
	"slices"
	"time"
)

// A waiter is a goroutine inside Await.
type waiter struct {
	ready      bool // one of its requests has completed
	parked     bool
	wake       chan struct{}
	since      time.Duration // 0 until it is timed
	prev, next *waiter       // among the parked
}

// waiting is the engine's record of who waits.
//
// While anyone is parked, somebody is bound to poll: the poller, a waiter that has been woken and
// will see to a successor, or the background goroutine.
type waiting struct {
	poller       *waiter
	parked       waiterList
	waking       int // unparked, but not yet back under the lock
	spareWaiters []*waiter
	patience     patience

	waitsUntilPoll int

	requests []*Request // all that were ever made, for Inspect
}

// A rank whose sends all complete at once must still hear from its peers, who may want it to slow
// down.
const waitsPerPoll = 64

// Wait waits for r, releases it and returns its outcome. It needs the lock, and lets go of it
// meanwhile.
func (e *Engine) Wait(r *Request) (Status, error) {
	if !r.completed {
		e.Await(r)
	}
	status, err := e.Release(r)
	e.PollIfDue()
	return status, err
}

// Await returns when one of the requests is complete or the engine has stopped. It needs the lock,
// and lets go of it meanwhile.
func (e *Engine) Await(requests ...*Request) {
	if slices.ContainsFunc(requests, (*Request).Completed) {
		return
	}
	w := e.newWaiter()
	for _, r := range requests {
		r.waiters, r.followed = append(r.waiters, w), true
	}

	for !w.ready && e.err == nil {
		if e.waking > 0 { // they have work to do, and the last of them will see to the polling
			e.noteCompany()
		} else if e.poller == nil {
			if e.pollUntilReady(w) {
				break
			}
			e.background.takeOver()
			e.timeWaits(w)
		}
		e.park(w)
	}
	if e.poller == nil && e.waking == 0 {
		e.appointSuccessor()
	}

	for _, r := range requests {
		if len(r.waiters) > 0 {
			r.waiters = slices.DeleteFunc(r.waiters, func(other *waiter) bool { return other == w })
		}
	}
	w.ready, w.since = false, 0
	e.spareWaiters = append(e.spareWaiters, w)
}

func (e *Engine) newWaiter() *waiter {
	last := len(e.spareWaiters) - 1
	if last < 0 {
		return &waiter{wake: make(chan struct{}, 1)}
	}
	w := e.spareWaiters[last]
	e.spareWaiters = e.spareWaiters[:last]
	return w
}

// appointSuccessor finds someone to poll for those who still wait.
func (e *Engine) appointSuccessor() {
	switch {
	case e.parked.last != nil:
		e.unpark(e.parked.last)
	case len(e.signalled) > 0:
		e.background.takeOver()
	}
}

func (e *Engine) park(w *waiter) {
	w.parked = true
	e.parked.push(w)
	e.Unlock()
	<-w.wake
	e.Lock()
	e.waking--
}

func (e *Engine) unpark(w *waiter) {
	w.parked = false
	e.parked.remove(w)
	e.waking++
	w.wake <- struct{}{}
}

type waiterList struct{ first, last *waiter }

func (l *waiterList) push(w *waiter) {
	w.prev, w.next = l.last, nil
	if l.last == nil {
		l.first = w
	} else {
		l.last.next = w
	}
	l.last = w
}

func (l *waiterList) remove(w *waiter) {
	if w.prev == nil {
		l.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		l.last = w.prev
	} else {
		w.next.prev = w.prev
	}
}

// A Condition is something to wait for that no component completes, such as a flag in shared memory.
type Condition interface {
	// Holds is called with the lock held, by whichever goroutine polls, until it is true.
	Holds() bool
}

type condition struct {
	Condition
	request *Request
}

// Until waits for c to hold, for ctx to end or for the engine to stop. It needs the lock, and lets
// go of it meanwhile.
//
// The engine checks c after each poll and after arming its sources. So whoever makes c true must
// either be a Source of this engine, or wake the engine if one of them is armed.
func (e *Engine) Until(ctx context.Context, c Condition) error {
	if e.err != nil || c.Holds() {
		return e.err
	}
	r := e.NewRequest()
	e.conditions = append(e.conditions, condition{c, r})
	if ctx.Done() != nil {
		generation := r.generation
		defer context.AfterFunc(ctx, func() { e.abandonCondition(r, generation, ctx.Err()) })()
	}
	_, err := e.Wait(r)
	return err
}

func (e *Engine) abandonCondition(r *Request, generation uint64, err error) {
	e.Lock()
	defer e.Unlock()
	if r.generation == generation && !r.completed {
		e.conditions = slices.DeleteFunc(e.conditions, func(c condition) bool { return c.request == r })
		r.Complete(err)
	}
}

func (e *Engine) checkConditions() (met int) {
	for i := 0; i < len(e.conditions) && e.err == nil; {
		if c := e.conditions[i]; c.Holds() {
			e.conditions = slices.Delete(e.conditions, i, i+1)
			c.request.Complete(nil)
			met++
		} else {
			i++
		}
	}
	return met
}
