package mpi

import (
	"cmp"
	"context"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

// A Message is matched, and only its holder can receive it.
type Message struct {
	Status

	// These name the request that claimed it. The generation is spent once a receive has started.
	comm       *Comm
	request    *job.Request
	generation uint64
	blameHandle
}

// Recv receives the message. If dst is no valid buffer, the message is still there to receive.
func (m *Message) Recv(dst Buffer) (Status, error) {
	c, r := m.start("Message.Recv", dst)
	return c.waitAndUnlock(r)
}

// Irecv starts a Recv. dst must not be touched until the Request is complete.
func (m *Message) Irecv(dst Buffer) Request {
	c, r := m.start("Message.Irecv", dst)
	return c.handOutAndUnlock(r)
}

var (
	errNoMessage = fmt.Errorf("%w: there is no message, as when Improbe has found none", ErrArg)
	errReceived  = fmt.Errorf("%w: the message has been received", ErrClosed)
)

// start returns with the engine's lock held.
func (m *Message) start(name string, dst Buffer) (*Comm, *job.Request) {
	if m == nil || m.comm == nil {
		c := nullComm()
		c.engine.Lock()
		r := c.newRequest(name, job.NoPeer, 0, 0)
		r.Complete(errNoMessage)
		return c, r
	}
	c := m.comm
	c.engine.Lock()
	r := c.newRequest(name, job.FromPeer, m.Source, m.Tag)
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

// RecvAppend receives a message of any length and appends it to dst. A message that is not a whole
// number of T is ErrBuffer, and is still there to receive.
func RecvAppend[T any](c *Comm, dst []T, from, tag int) ([]T, Status, error) {
	c = c.orNull()
	elements := datatype.Of[T]()
	if err := elements.Err(); err != nil {
		return dst, Status{}, c.session.callError("RecvAppend", err)
	}
	m, err := c.awaitMessage(context.Background(), probe{name: "RecvAppend", claim: true, elements: elements}, from, tag)
	if err != nil {
		return dst, Status{}, err
	}
	return appendMessage("RecvAppend", dst, &m)
}

// AppendMessage receives a matched message and appends it to dst. A message that is not a whole
// number of T is ErrBuffer, and is still there to receive.
func AppendMessage[T any](dst []T, m *Message) ([]T, error) {
	dst, _, err := appendMessage("AppendMessage", dst, m)
	return dst, err
}

func appendMessage[T any](name string, dst []T, m *Message) ([]T, Status, error) {
	if m == nil || m.comm == nil {
		return dst, Status{}, nullComm().session.callError(name, errNoMessage)
	}
	n, err := wholeElements(m.Bytes, datatype.Of[T]())
	if err != nil {
		return dst, Status{}, m.comm.session.callError(name, err)
	}
	grown := cpu.GrowPreemptible(dst, n)[:len(dst)+n]
	c, r := m.start(name, Slice(grown[len(dst):]))
	status, err := c.waitAndUnlock(r)
	if err != nil {
		return dst, status, err
	}
	return grown, status, nil
}
