package core

import (
	"cmp"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
)

// A Status describes a message that was received or probed; see mpi.Status. The struct has no name, so a language
// can declare and document its own, and return this as that with no conversion, which would keep it from inlining.
type Status = struct{ Source, Tag, Bytes, Count int }

// Recv waits for a message, and puts it in dst.
func (c *Comm) Recv(dst datatype.Buffer, from, tag int) (Status, error) {
	c = c.orNull()
	c.engine.Lock()
	if c.mayShortcut(dst, from, tag) {
		if bytes, ok := c.shortcut.TryRecv(dst, from, tag, c.engine.SpinBudget()); ok {
			c.engine.PollIfDue()
			c.engine.Unlock()
			status := Status{Source: from, Tag: tag, Bytes: bytes}
			if bytes == dst.Size() && bytes > 0 { // The usual case spares a division.
				status.Count = dst.Count()
			} else if bytes > 0 {
				status.Count = bytes / elementSize(dst)
			}
			return status, nil
		}
	}
	r := c.newRequest("Recv", job.Blocking, job.FromPeer, from, tag)
	c.startRecv(r, dst)
	return c.waitAndUnlock(r)
}

// Irecv starts a Recv.
func (c *Comm) Irecv(dst datatype.Buffer, from, tag int) Request {
	c = c.orNull()
	c.engine.Lock()
	r := c.newRequest("Irecv", job.PostedRecv, job.FromPeer, from, tag)
	if c.mayShortcut(dst, from, tag) {
		r.Call.Unit = elementSize(dst)
		c.context.Recv(r, dst, from, tag)
	} else {
		c.startRecv(r, dst)
	}
	return c.handOutAndUnlock(r)
}

var fromProcNull = job.Status{Source: ProcNull, Tag: AnyTag}

// startRecv needs the engine's lock.
func (c *Comm) startRecv(r *job.Request, dst datatype.Buffer) {
	switch err := c.check(&r.Call, dst); {
	case err != nil:
		r.Complete(err)
	case r.Call.Peer == ProcNull:
		r.Status = fromProcNull
		r.Complete(nil)
	default:
		r.Call.Unit = elementSize(dst)
		c.context.Recv(r, dst, r.Call.Peer, r.Call.Tag)
	}
}

// Sendrecv is a Send and a Recv at once. dst may overlap src.
func (c *Comm) Sendrecv(dst datatype.Buffer, from, recvTag int, src datatype.Buffer, to, sendTag int) (Status, error) {
	c = c.orNull()
	c.engine.Lock()
	send := c.newRequest("Sendrecv", job.PairedSend, job.ToPeer, to, sendTag)
	recv := c.newRequest("Sendrecv", job.Blocking, job.FromPeer, from, recvTag)
	// Neither half starts unless both can.
	sendErr := c.check(&send.Call, src)
	if err := cmp.Or(sendErr, c.check(&recv.Call, dst)); err != nil {
		if sendErr != nil {
			send, recv = recv, send
		}
		c.engine.Discard(send)
		recv.Complete(err)
		return c.waitAndUnlock(recv)
	}

	c.startSend(send, src, 0)
	var staging *[]byte
	if send.Completed() || !datatype.Overlap(dst, src) || c.audit != nil { // mpi_check sends a copy.
		c.startRecv(recv, dst)
	} else {
		staging = c.session.staging.Get().(*[]byte) // dst is still being sent.
		*staging = cpu.GrowPreemptible((*staging)[:0], dst.Size())[:dst.Size()]
		c.startRecv(recv, datatype.Slice(*staging))
		recv.Call.Unit = elementSize(dst)
	}
	sendCall := send.Call
	_, sendErr = c.engine.Wait(send)
	if c.revoked != nil {
		c.state.Withdraw(recv)
	}
	status, err := c.waitAndUnlock(recv)
	if err == nil && sendErr != nil {
		return status, c.session.newError(sendCall, sendErr)
	}
	if staging != nil && err == nil {
		dst.UnpackAt((*staging)[:status.Bytes], 0)
		c.session.staging.Put(staging)
	}
	return status, err
}

// elementSize returns the packed bytes in one element of a valid Buffer, or 0 if it has none.
func elementSize(b datatype.Buffer) int {
	if b.Count() == 0 {
		return 0
	}
	return b.Type().Size()
}
