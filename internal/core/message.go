package core

import (
	"cmp"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// A Message is matched, and only its holder can receive it. All calls on the zero Message fail.
type Message struct {
	Status

	// These name the request that claimed it. The generation is spent once a receive has started.
	comm       *Comm
	request    *job.Request
	generation uint64
}

// Recv receives the message, for the call of that name. If dst is no valid buffer, the message is still there.
func (m *Message) Recv(name string, dst datatype.Buffer) (Status, error) {
	c, r := m.start(name, job.Blocking, dst)
	return c.waitAndUnlock(r)
}

// Irecv starts a Recv.
func (m *Message) Irecv(dst datatype.Buffer) Request {
	c, r := m.start("Message.Irecv", job.MatchedRecv, dst)
	return c.handOutAndUnlock(r)
}

// Elements returns how many of t the message holds, for the call of that name.
func (m *Message) Elements(name string, t *datatype.Type) (int, error) {
	if m.comm == nil {
		return 0, nullComm.CallError(name, errNoMessage)
	}
	n, err := WholeElements(m.Bytes, t)
	return n, m.comm.CallError(name, err)
}

// Comm returns the communicator that the message has come on.
func (m *Message) Comm() *Comm { return m.comm }

var (
	errNoMessage = fmt.Errorf("%w: there is no message, as when Improbe has found none", ErrArg)
	errReceived  = fmt.Errorf("%w: the message has been received", job.ErrClosed)
)

// start returns with the engine's lock held.
func (m *Message) start(name string, kind job.Kind, dst datatype.Buffer) (*Comm, *job.Request) {
	if m.comm == nil {
		c := nullComm
		c.engine.Lock()
		r := c.newRequest(name, kind, job.NoPeer, 0, 0)
		r.Complete(errNoMessage)
		return c, r
	}
	c := m.comm
	c.engine.Lock()
	r := c.newRequest(name, kind, job.FromPeer, m.Source, m.Tag)
	if err := cmp.Or(c.engine.Err(), dst.Err()); err != nil {
		r.Complete(err)
		return c, r
	}
	if m.request.Generation() != m.generation {
		r.Complete(errReceived)
		return c, r
	}
	r.Status, r.Handle, r.Call.Unit = m.request.Status, m.request.Handle, elementSize(dst)
	c.engine.Discard(m.request)
	if r.Source == ProcNull {
		r.Complete(nil)
	} else {
		c.context.RecvClaimed(r, dst)
	}
	return c, r
}
