package core

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/job"
)

// A Request is the handle of an operation in flight. Once a wait has consumed it, it and its copies act as the
// zero Request, complete and with nothing to report.
type Request struct {
	comm       *Comm
	request    *job.Request
	generation uint64
}

// newRequest needs the engine's lock.
func (c *Comm) newRequest(name string, kind job.Kind, direction job.Direction, peer, tag int) *job.Request {
	r := c.engine.NewRequest()
	call := &r.Call // A literal would be built on the stack and copied, which stalls the processor.
	call.Name, call.Kind, call.Direction, call.Context = name, kind, direction, c.label
	call.Peer, call.Tag, call.Unit = peer, tag, 0
	return r
}

// handOutAndUnlock ends a non-blocking call.
func (c *Comm) handOutAndUnlock(r *job.Request) Request {
	handle := Request{c, r, r.Generation()}
	if c.audit != nil {
		c.audit.track(handle)
	}
	c.engine.Unlock()
	return handle
}

// waitAndUnlock ends a blocking call.
func (c *Comm) waitAndUnlock(r *job.Request) (Status, error) {
	if !r.Completed() {
		c.engine.Await(r)
	}
	result, err := c.engine.Release(r) // Its Call stays until a poll.
	status := Status{Source: result.Source, Tag: result.Tag, Bytes: result.Bytes}
	if unit := r.Call.Unit; unit > 0 {
		status.Count = result.Bytes / unit
	}
	if err != nil {
		return status, c.failAndUnlock(r.Call, err)
	}
	c.engine.PollIfDue()
	c.engine.Unlock()
	return status, nil
}

// failAndUnlock gives a cause its final form.
func (c *Comm) failAndUnlock(call job.Call, cause error) error {
	c.engine.PollIfDue()
	c.engine.Unlock()
	return c.session.newError(call, cause)
}

// lock takes the engine's lock and returns true, unless r has been consumed.
func (r Request) lock() bool {
	if r.request == nil {
		return false
	}
	r.comm.engine.Lock()
	if r.consumed() {
		r.comm.engine.Unlock()
		return false
	}
	return true
}

// consumed needs the engine's lock, and so does pending.
func (r Request) consumed() bool { return r.request.Generation() != r.generation }

// pending first fails a receive that can no longer be matched, as its communicator has been revoked.
func (r Request) pending() bool {
	switch c := r.comm; {
	case r.consumed() || r.request.Completed():
		return false
	case c.revoked != nil:
		c.state.Withdraw(r.request)
	case c.freed: // The session has let go of it, but the watchdog needs its members if a wait follows.
		c.session.watchdog.freed[c.label] = c
	}
	return !r.request.Completed() && r.comm.engine.Err() == nil
}

// await returns false if another goroutine has consumed r. It needs the engine's lock.
func (r Request) await() bool {
	c, collective := r.comm, r.request.Call.Kind == job.Collective
	if collective && r.pending() {
		c.queue.Join(r.request, r.generation)
	}
	if r.pending() {
		c.session.await(r.request)
	}
	if collective && !r.consumed() && !r.request.Completed() && c.engine.Err() != nil {
		c.engine.Unlock()
		c.queue.Flush() // An algorithm runs to its end even now, and uses its buffers until then.
		c.engine.Lock()
	}
	return !r.consumed()
}

// await is Engine.Await for the requests of non-blocking calls.
func (s *Session) await(requests ...*job.Request) {
	if s.recorder == nil {
		s.engine.Await(requests...)
		return
	}
	start := s.recorder.Now()
	s.engine.Await(requests...)
	s.recorder.Span("Wait", start)
}

// Wait waits for the operation, and consumes the Request. Only a receive has a Status.
func (r Request) Wait() (Status, error) {
	if !r.lock() {
		return Status{}, nil
	}
	if !r.request.Completed() && !r.await() {
		r.comm.engine.Unlock()
		return Status{}, nil
	}
	return r.comm.waitAndUnlock(r.request)
}

// Test reports whether Wait would return at once.
func (r Request) Test() bool {
	if !r.lock() {
		return true
	}
	c := r.comm
	pending := !r.request.Completed() && r.pending()
	if pending {
		if r.request.Call.Kind == job.Collective && !c.queue.Advance(r.request, r.generation) {
			c.engine.TryBesideOthers() // It has a worker.
		} else if r.request.Call.Kind != job.Collective || r.pending() {
			c.engine.Try()
		}
		pending = r.pending()
	}
	c.engine.Unlock()
	return !pending
}

// Done returns a channel that is closed when Wait would return at once.
func (r Request) Done() <-chan struct{} {
	if !r.lock() {
		done := make(chan struct{})
		close(done)
		return done
	}
	defer r.comm.engine.Unlock()
	if r.comm.revoked != nil {
		r.comm.state.Withdraw(r.request)
	}
	return r.comm.engine.Done(r.request)
}

// Cancel withdraws a receive that no message has matched, and reports whether it did.
func (r Request) Cancel() bool {
	if !r.lock() {
		return false
	}
	defer r.comm.engine.Unlock()
	return r.pending() && r.request.Call.Kind == job.PostedRecv && r.comm.context.Cancel(r.request)
}

// WaitAll waits for all the requests, and joins their errors.
func WaitAll(reqs []Request) error {
	var errs []error
	var locked *job.Driver // The lock is kept from one request to the next.
	for _, r := range reqs {
		if r.request == nil {
			continue
		}
		if r.comm.engine != locked {
			if locked != nil {
				locked.Unlock()
			}
			locked = r.comm.engine
			locked.Lock()
		}
		if r.consumed() || !r.request.Completed() && !r.await() {
			continue
		}
		if _, err := locked.Release(r.request); err != nil {
			errs, locked = append(errs, r.comm.failAndUnlock(r.request.Call, err)), nil
		}
	}
	if locked != nil {
		locked.PollIfDue()
		locked.Unlock()
	}
	return errors.Join(errs...)
}

// WaitAny consumes the request that completes first, and returns its index. That is Undefined if none is left.
func WaitAny(reqs []Request) (int, Status, error) {
	var engine *job.Driver
	for i, r := range reqs {
		switch {
		case r.request == nil || r.comm.engine == engine:
		case r.comm == nullComm: // The call was on a nil Comm, and has failed.
			if r.lock() {
				status, err := r.comm.waitAndUnlock(r.request)
				return i, status, err
			}
		case engine != nil:
			return Undefined, Status{}, r.comm.session.callError("WaitAny", fmt.Errorf("%w: the requests belong to different sessions", ErrArg))
		default:
			engine = r.comm.engine
		}
	}
	if engine == nil {
		return Undefined, Status{}, nil
	}
	return waitAny(engine, reqs)
}

func waitAny(engine *job.Driver, reqs []Request) (int, Status, error) {
	engine.Lock()
	pending := make([]*job.Request, 0, 32)
	var session *Session
	for {
		first := Undefined
		for i, r := range reqs {
			switch {
			case r.request == nil || r.comm.engine != engine || r.consumed():
			case r.pending():
				pending, session = append(pending, r.request), r.comm.session
			case first == Undefined || r.request.CompletedBefore(reqs[first].request):
				first = i
			}
		}
		switch {
		case first == Undefined && len(pending) == 0:
			engine.Unlock()
			return Undefined, Status{}, nil
		case first == Undefined:
			session.await(pending...)
		case reqs[first].await():
			status, err := reqs[first].comm.waitAndUnlock(reqs[first].request)
			return first, status, err
		}
		pending = pending[:0]
	}
}
