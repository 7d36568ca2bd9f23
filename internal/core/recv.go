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
	looks := c.engine.SpinBudget()
	if c.mayShortcut(dst, from, tag) {
		if bytes, ok := c.shortcut.TryRecv(dst, from, tag, looks); ok {
			c.engine.PollIfDue()
			c.engine.Unlock()
			return Status{Source: from, Tag: tag, Bytes: bytes, Count: countIn(dst, bytes)}, nil
		}
		looks = 1
	}
	return c.recvAndUnlock("Recv", dst, from, tag, looks)
}

// recvAndUnlock is Recv for any source and tag. It may look so many times before it posts a receive.
func (c *Comm) recvAndUnlock(name string, dst datatype.Buffer, from, tag, looks int) (Status, error) {
	if found, ok := c.peek(from, tag, looks); ok && dst.Err() == nil {
		if bytes, ok := c.shortcut.TryRecv(dst, found.Source, found.Tag, 1); ok {
			c.engine.PollIfDue()
			c.engine.Unlock()
			return Status{Source: found.Source, Tag: found.Tag, Bytes: bytes, Count: countIn(dst, bytes)}, nil
		}
	}
	r := c.newRequest(name, job.Blocking, job.FromPeer, from, tag)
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
	if c.mayShortcut(src, to, sendTag) && c.mayMatch(from, recvTag) && dst.Err() == nil && c.shortcut.TrySend(src, to, sendTag, 0) {
		return c.recvAndUnlock("Sendrecv", dst, from, recvTag, c.engine.SpinBudget())
	}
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

// countIn returns how many whole elements of dst so many bytes fill.
func countIn(dst datatype.Buffer, bytes int) int {
	switch bytes {
	case 0:
		return 0
	case dst.Size(): // The usual case spares a division.
		return dst.Count()
	}
	return bytes / dst.Type().Size()
}

// elementSize returns the packed bytes in one element of a valid Buffer, or 0 if it has none.
func elementSize(b datatype.Buffer) int {
	if b.Count() == 0 {
		return 0
	}
	return b.Type().Size()
}
