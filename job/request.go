package job

import "time"

// Status describes a message that was received or probed.
type Status struct {
	Source int // in the communicator
	Tag    int // as sent
	Bytes  int // of the packed stream
}

// A Call says what a Request is for, in the user's terms, for errors and the report on a job that
// hangs. Whoever takes the Request sets it, before any wait. A component that is handed one leaves it alone.
type Call struct {
	Name      string    // such as "Recv"
	Direction Direction // of the message, if there is just one
	Context   uint32    // 1 more than the id of the communicator's context; with 0, Peer is in the world
	Peer, Tag int       // unless the Direction is NoPeer
	Unit      int       // the bytes in one element of a receive's buffer
}

// A Direction says which way a call's message goes.
type Direction uint8

// The directions. A collective has no one peer.
const (
	NoPeer Direction = iota
	ToPeer
	FromPeer
)

// A Request is an operation in flight. The caller takes one from the Engine and hands it to a
// component, which fills in the Status and calls Complete, at once or from a later poll.
//
// Its fields and methods need the engine's lock.
type Request struct {
	Status
	// Handle is the component's own, to find the operation again.
	Handle uint64
	Call   Call // what the Request is for

	engine     *Engine
	generation uint64
	nextSpare  *Request
	completed  bool
	followed   bool // someone may have to hear of the completion: by waiters, signal or then
	err        error
	waiters    []*waiter
	signal     chan struct{} // made by Engine.Done

	then         func(error) error
	watchedSince time.Duration // when signal was made
}

// Complete ends the operation. The component must not use the Request afterwards.
func (r *Request) Complete(err error) {
	r.completed = true
	if err != nil || r.followed {
		r.tell(err)
	}
}

func (r *Request) tell(err error) {
	if then := r.then; then != nil {
		r.then = nil
		err = then(err)
	}
	r.followed, r.err = false, err
	for _, w := range r.waiters {
		w.ready = true
		if w.parked {
			r.engine.unpark(w)
		}
	}
	r.waiters = r.waiters[:0]
	if r.signal != nil {
		r.engine.closeSignal(r)
	}
}

// Then has Complete call f first, for a wrapper that is about to hand r to a component. f may change
// the Status, and returns the error to complete with. Of several, the last added is called first.
func (r *Request) Then(f func(error) error) {
	r.followed = true
	if outer := r.then; outer != nil {
		r.then = func(err error) error { return outer(f(err)) }
	} else {
		r.then = f
	}
}

// Completed reports whether Complete has been called.
func (r *Request) Completed() bool { return r.completed }

// Generation changes each time that the Request is released, so that a stale handle can tell.
func (r *Request) Generation() uint64 { return r.generation }

// NewRequest returns a blank Request. It needs the lock.
func (e *Engine) NewRequest() *Request {
	r := e.spare
	if r == nil {
		r = &Request{engine: e}
		e.requests = append(e.requests, r)
	}
	e.spare = r.nextSpare
	return r
}

// Discard takes back a Request that no component has been asked to complete. It needs the lock.
func (e *Engine) Discard(r *Request) { _, _ = e.Release(r) }

// Release takes back a complete Request and returns its outcome. Once the engine has stopped it takes
// any Request. It needs the lock.
func (e *Engine) Release(r *Request) (Status, error) {
	r.generation++
	if !r.completed && e.err != nil {
		return Status{}, e.err // a component may still point at r, so it is not used again
	}
	status, err := r.Status, r.err
	r.Status, r.completed = Status{}, false
	if err != nil {
		r.err = nil
	}
	r.nextSpare, e.spare = e.spare, r
	return status, err
}

// Done returns a channel that is closed once r is complete or the engine has failed. It needs the
// lock.
func (e *Engine) Done(r *Request) <-chan struct{} {
	if r.signal != nil {
		return r.signal
	}
	signal := make(chan struct{})
	if r.completed || e.err != nil {
		close(signal)
		return signal
	}
	r.signal, r.followed, r.watchedSince = signal, true, uptime()
	e.signalled[r] = struct{}{}
	if e.poller == nil {
		e.background.takeOver()
	}
	return signal
}

func (e *Engine) closeSignal(r *Request) {
	close(r.signal)
	r.signal = nil
	delete(e.signalled, r)
}
