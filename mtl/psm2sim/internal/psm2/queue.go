package psm2

import (
	"fmt"
	"runtime"
)

// A Tag is the 96 bits by which messages are matched.
type Tag [3]uint32

// A Match says which messages a receive takes: those that equal Tag in every bit that is set in
// Selector, and come from Peer unless that is nil.
type Match struct {
	Tag, Selector Tag
	Peer          *Peer
}

// Flags are the options of a send.
type Flags uint8

const (
	// Sync forces a rendezvous, so that the send completes only once it has been received.
	Sync Flags = 1 << iota
	// More lets the packet wait for the next poll, to share a system call.
	More
)

// Status describes a message.
type Status struct {
	Tag  Tag
	Peer *Peer
	// Length is the sender's, except that it is cut too when a rendezvous meets a posted receive.
	Length    int
	Delivered int
	// Lost is how many bytes did not fit. PSM2's truncation error is Lost > 0.
	Lost int
	// Context is what the caller gave with the request.
	Context any
}

type requestState uint8

const (
	retired requestState = iota
	posted               // It is a receive that nothing has matched.
	waiting              // It is a message that nothing has matched.
	claimed              // It is a message that Improbe has taken.
	moving
	complete
)

// A Request is a send or a receive, from its start until Test or Wait retires it.
type Request struct {
	state  requestState
	status Status
	data   []byte  // It is the caller's memory.
	packet *packet // It brought the waiting or claimed message.

	key, mask word
	order     uint64
	links     [1 + maxIndexes]neighbors
}

// A Message is one that Improbe has taken out of matching. It is good for one Imrecv.
type Message Request

func (e *Endpoint) checkLength(data []byte) error {
	if len(data) >= e.config.SizeLimit {
		return fmt.Errorf("%w: %d bytes, where the limit is %d", ErrTooLong, len(data), e.config.SizeLimit)
	}
	return nil
}

// Isend starts a send. Unless it is Sync, its completion says only that data may be used again.
func (e *Endpoint) Isend(to *Peer, flags Flags, tag Tag, data []byte, context any) (*Request, error) {
	if err := e.checkLength(data); err != nil {
		return nil, err
	}
	r := e.requests.get()
	r.state, r.data = moving, data
	r.status = Status{Tag: tag, Peer: to, Length: len(data), Delivered: len(data), Context: context}
	e.startSend(r, flags)
	return r, nil
}

// Irecv starts a receive, which takes the oldest message that matches.
func (e *Endpoint) Irecv(m Match, data []byte, context any) (*Request, error) {
	if err := e.checkLength(data); err != nil {
		return nil, err
	}
	if message := e.unexpected.find(m.words()); message != nil {
		e.unexpected.remove(message)
		return e.receiveWaiting(message, data, context), nil
	}
	r := e.requests.get()
	r.state, r.data, r.status.Context = posted, data, context
	r.key, r.mask = m.words()
	e.posted.add(r)
	return r, nil
}

// Iprobe describes the message that Irecv would take. On a miss it makes progress and looks again.
func (e *Endpoint) Iprobe(m Match) (Status, bool) {
	if r := e.probe(m); r != nil {
		return r.status, true
	}
	return Status{}, false
}

// Improbe is Iprobe, but takes the message out of matching. It returns nil if there is none.
func (e *Endpoint) Improbe(m Match) (*Message, Status) {
	r := e.probe(m)
	if r == nil {
		return nil, Status{}
	}
	e.unexpected.remove(r)
	r.state = claimed
	return (*Message)(r), r.status
}

func (e *Endpoint) probe(m Match) *Request {
	if r := e.unexpected.find(m.words()); r != nil {
		return r
	}
	e.progress()
	return e.unexpected.find(m.words())
}

// Imrecv starts to receive a message that Improbe has returned.
func (e *Endpoint) Imrecv(m *Message, data []byte, context any) (*Request, error) {
	if m.state != claimed {
		return nil, ErrBadRequest
	}
	if err := e.checkLength(data); err != nil {
		return nil, err
	}
	return e.receiveWaiting((*Request)(m), data, context), nil
}

// Cancel completes a receive that nothing has matched. Its Status bears no mark of that, and it must
// still be retired.
func (e *Endpoint) Cancel(r *Request) error {
	switch {
	case r.state == posted:
		e.posted.remove(r)
		e.complete(r)
		return nil
	case r.isReceive():
		return ErrMatched
	}
	return ErrBadRequest
}

// isReceive relies on this: a receive has been numbered by one of the two queues, and a send has not.
func (r *Request) isReceive() bool { return r.order != 0 }

// Ipeek returns the oldest complete request, and leaves it queued. It makes progress only if there
// is none, and may then return nil.
func (e *Endpoint) Ipeek() *Request {
	if e.completed.first == nil {
		e.progress()
	}
	return e.completed.first
}

// Test retires a complete request, or returns ErrIncomplete. It never makes progress.
func (e *Endpoint) Test(r *Request) (Status, error) {
	switch r.state {
	case complete:
		status := r.status
		e.completed.remove(r, mainList)
		e.requests.put(r)
		return status, nil
	case posted, moving:
		return Status{}, ErrIncomplete
	default:
		return Status{}, ErrBadRequest
	}
}

// Wait makes progress until a request is complete, and retires it. Like PSM2's it spins, though it
// lets go of the lock meanwhile. It must not be called from a poll.
func (e *Endpoint) Wait(r *Request) (Status, error) {
	for r.state == posted || r.state == moving {
		if err := e.engine.Err(); err != nil {
			return Status{}, err
		}
		if e.engine.Poll() == 0 {
			e.engine.Unlock()
			runtime.Gosched()
			e.engine.Lock()
		}
		e.progress()
	}
	return e.Test(r)
}

func (e *Endpoint) complete(r *Request) {
	r.state, r.data = complete, nil
	e.completed.push(r, mainList)
}
