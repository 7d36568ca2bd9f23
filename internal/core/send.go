package core

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Send returns when src may be reused.
func (c *Comm) Send(src datatype.Buffer, to, tag int) error {
	c = c.orNull()
	c.engine.Lock()
	if c.mayShortcut(src, to, tag) && c.shortcut.TrySend(src, to, tag, 0) {
		c.engine.PollIfDue()
		c.engine.Unlock()
		return nil
	}
	return c.sendAndUnlock("Send", src, to, tag, 0)
}

// Ssend is Send, but returns only once a receive has taken the message.
func (c *Comm) Ssend(src datatype.Buffer, to, tag int) error {
	c = c.orNull()
	c.engine.Lock()
	return c.sendAndUnlock("Ssend", src, to, tag, pml.Sync)
}

// Isend starts a Send.
func (c *Comm) Isend(src datatype.Buffer, to, tag int) Request {
	c = c.orNull()
	c.engine.Lock()
	if c.mayShortcut(src, to, tag) && c.shortcut.TrySend(src, to, tag, pml.More) {
		r := c.engine.NewRequest()
		r.Complete(nil)
		handle := Request{c, r, r.Generation()}
		c.engine.Unlock()
		return handle
	}
	return c.isendAndUnlock("Isend", src, to, tag, pml.More)
}

// Issend starts an Ssend.
func (c *Comm) Issend(src datatype.Buffer, to, tag int) Request {
	c = c.orNull()
	c.engine.Lock()
	return c.isendAndUnlock("Issend", src, to, tag, pml.More|pml.Sync)
}

func (c *Comm) sendAndUnlock(name string, src datatype.Buffer, to, tag int, mode pml.Mode) error {
	r := c.newRequest(name, job.Blocking, job.ToPeer, to, tag)
	c.startSend(r, src, mode)
	_, err := c.waitAndUnlock(r)
	return err
}

func (c *Comm) isendAndUnlock(name string, src datatype.Buffer, to, tag int, mode pml.Mode) Request {
	r := c.newRequest(name, job.PostedSend, job.ToPeer, to, tag)
	c.startSend(r, src, mode)
	return c.handOutAndUnlock(r)
}

// startSend needs the engine's lock.
func (c *Comm) startSend(r *job.Request, src datatype.Buffer, mode pml.Mode) {
	if err := c.check(&r.Call, src); err != nil || r.Call.Peer == ProcNull {
		r.Complete(err)
		return
	}
	c.context.Send(r, src, r.Call.Peer, r.Call.Tag, mode)
	if !r.Completed() {
		r.Then(c.sendResult)
	}
}
