package job

import "context"

// Status describes a message that was received or probed.
type Status struct {
	Source int // It is a rank in the communicator.
	Tag    int // It is the tag that the sender gave.
	Bytes  int // It is the length of the packed stream.
}

// A Call says what a Request is for, in the user's terms, for errors and the report on a job that
// hangs. Whoever takes the Request sets it, before any wait. A component that is handed one leaves it alone.
type Call struct {
	Name      string    // "Recv" is an example.
	Kind      Kind      // It says what may be done with the Request, which Name never decides.
	Direction Direction // It is NoPeer unless the call has just one message.
	Context   uint32    // It is 1 more than the id of the communicator's context. With 0, Peer is in the world.
	Peer, Tag int       // They mean nothing if the Direction is NoPeer.
	Unit      int       // It is the size in bytes of one element of a receive's buffer.
}

// A Kind says how the program holds an operation.
type Kind uint8

// The kinds. Blocking and PairedSend end with the call that has started them.
const (
	Blocking    Kind = iota
	PostedSend       // It is a send that outlasts its call, as that of Isend does.
	PairedSend       // It is the send of a Sendrecv, whose receive stands for the call.
	PostedRecv       // It is a receive, which can be canceled until a message matches it.
	MatchedRecv      // It is the receive of a message that a probe has claimed.
	Collective       // It is a collective, which runs to its end even once the engine has stopped.
)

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
	Call   Call // It says what the Request is for.

	engine     *Engine
	generation uint64
	nextSpare  *Request
	completion uint64 // The engine's activity when the Request completed, or 0 until then.
	observed   bool   // Someone may have to hear of the completion: through waiters, signal or then.
	abandoned  bool   // A component may still point at the Request, so it is not used again.
	err        error
	waiters    []*waiter
	signal     chan struct{} // Driver.Done makes it.
	then       func(error) error
	ctx        context.Context // It may end the wait for the Request.
}

// Complete ends the operation. The component must not use the Request afterwards.
func (r *Request) Complete(err error) {
	r.engine.activity++
	r.completion = r.engine.activity
	if err != nil || r.observed {
		r.notify(err)
	}
}

// Abandon completes an operation with an error in its component's place. The caller must know that
// the component will never touch the operation's memory again.
func (r *Request) Abandon(err error) {
	r.engine.dropCondition(r)
	r.abandoned = true
	r.Complete(err)
}

func (r *Request) notify(err error) {
	if then := r.then; then != nil {
		r.then = nil
		err = then(err)
	}
	r.observed, r.err = false, err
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
	r.observed = true
	if outer := r.then; outer != nil {
		r.then = func(err error) error { return outer(f(err)) }
	} else {
		r.then = f
	}
}

// Completed reports whether Complete has been called.
func (r *Request) Completed() bool { return r.completion != 0 }

// CompletedBefore reports whether r has completed, and another Request of its engine did so later or not yet.
func (r *Request) CompletedBefore(other *Request) bool {
	return r.Completed() && (!other.Completed() || r.completion < other.completion)
}

// Generation changes each time that the Request is released, so that a stale handle can tell.
func (r *Request) Generation() uint64 { return r.generation }

// NewRequest returns a blank Request, which the collector frees if it is never released. It needs the lock.
func (e *Engine) NewRequest() *Request {
	r := e.spare
	if r == nil {
		return &Request{engine: e}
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
	if !r.Completed() && e.err != nil {
		return Status{}, e.err // A component may still point at r, so it is not used again.
	}
	status, err := r.Status, r.err
	r.Status, r.completion = Status{}, 0
	if err != nil {
		if r.abandoned {
			return status, err
		}
		r.err = nil
	}
	r.nextSpare, e.spare = e.spare, r
	return status, err
}

// Done returns a channel that is closed once r is complete or the engine has failed. It needs the
// lock.
func (d *Driver) Done(r *Request) <-chan struct{} {
	if r.signal != nil {
		return r.signal
	}
	signal := make(chan struct{})
	if r.Completed() || d.err != nil {
		close(signal)
		return signal
	}
	r.signal, r.observed = signal, true
	d.signalled[r] = doneSite{since: uptime(), stack: callers(doneDepth)}
	if d.poller == nil {
		d.background.takeOver()
	}
	return signal
}

// Attend is Done for a goroutine that waits by its own means, until ctx ends at the latest. Inspect
// shows it as blocked on r, which it must complete in the end. It needs the lock.
func (d *Driver) Attend(ctx context.Context, r *Request) <-chan struct{} {
	r.ctx = ctx
	return d.Done(r)
}

func (e *Engine) closeSignal(r *Request) {
	close(r.signal)
	r.signal, r.ctx = nil, nil
	delete(e.signalled, r)
}
