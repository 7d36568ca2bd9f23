package coll

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// A Transfer names a send or a receive of one Comm, by its place in the order of posting.
type Transfer int

type transfer struct {
	buf     datatype.Buffer
	peer    int
	receive bool
	upTo    bool         // The message may be shorter than buf.
	request *job.Request // It is nil if the transfer has not started, or could not.
}

// Isend posts a send, which borrows src until it has been waited for. It starts at the next Start or
// wait, so that a whole step of an algorithm takes the engine's lock once. Messages between two ranks
// match in the order posted.
func (c *Comm) Isend(src datatype.Buffer, to int) Transfer {
	c.transfers = append(c.transfers, transfer{buf: src, peer: to})
	return c.finished + Transfer(len(c.transfers)-1)
}

// Irecv posts a receive, as Isend does a send. A message that is not of dst's size is a mismatch.
func (c *Comm) Irecv(dst datatype.Buffer, from int) Transfer {
	c.transfers = append(c.transfers, transfer{buf: dst, peer: from, receive: true})
	return c.finished + Transfer(len(c.transfers)-1)
}

// IrecvUpTo is Irecv for a message that may be shorter than dst, and so must tell its own length.
func (c *Comm) IrecvUpTo(dst datatype.Buffer, from int) Transfer {
	t := c.Irecv(dst, from)
	c.transfers[t-c.finished].upTo = true
	return t
}

// Send is Isend and WaitAll.
func (c *Comm) Send(src datatype.Buffer, to int) { c.Wait(c.Isend(src, to)) }

// Recv is Irecv and WaitAll.
func (c *Comm) Recv(dst datatype.Buffer, from int) { c.Wait(c.Irecv(dst, from)) }

// Exchange is Irecv, Isend and WaitAll. dst and src must have no byte in common.
func (c *Comm) Exchange(dst datatype.Buffer, from int, src datatype.Buffer, to int) {
	c.Irecv(dst, from)
	c.Send(src, to)
}

// Start starts what has been posted, for an algorithm that has local work to do before it waits.
func (c *Comm) Start() {
	c.queue.engine.Lock()
	defer c.queue.engine.Unlock()
	c.start()
}

// WaitAll starts what has been posted, and waits for all of it.
func (c *Comm) WaitAll() {
	if len(c.transfers) > 0 {
		c.Wait(c.finished + Transfer(len(c.transfers)-1))
	}
}

// Wait starts what has been posted, and waits for t and all transfers that were posted before it.
func (c *Comm) Wait(t Transfer) {
	n := max(int(t-c.finished)+1, 0)
	c.queue.engine.Lock()
	defer c.queue.engine.Unlock() // A panic takes the lock again, to abandon the collective.
	c.start()
	for i := range c.transfers[:n] {
		c.complete(&c.transfers[i])
	}
	c.transfers = slices.Delete(c.transfers, 0, n) // This also lets go of the user's memory.
	c.started -= n
	c.finished += Transfer(n)
}

// start needs the engine's lock.
func (c *Comm) start() {
	context := c.queue.state.Context
	for ; c.started < len(c.transfers); c.started++ {
		if c.queue.engine.Err() != nil || c.queue.state.Freed() {
			c.abandon(cmp.Or(c.queue.state.Err(), c.queue.engine.Err(), job.ErrClosed))
			continue
		}
		t := &c.transfers[c.started]
		t.request = c.queue.engine.NewRequest()
		switch {
		case t.receive:
			context.Recv(t.request, t.buf, c.peer(t.peer), c.tag)
		case c.err == nil:
			context.Send(t.request, t.buf, c.peer(t.peer), c.tag, 0)
		default:
			context.Send(t.request, datatype.Buffer{}, c.peer(t.peer), c.tagWith(failedDigest), 0)
		}
	}
}

// complete needs the engine's lock.
func (c *Comm) complete(t *transfer) {
	r := t.request
	if r == nil {
		return
	}
	t.request = nil
	if !r.Completed() {
		if r.Call = c.WaitingFor(t.peer); !t.receive {
			r.Call.Direction = job.ToPeer
		}
		c.queue.state.Withdraw(r)
	}
	c.waiting = true
	status, err := c.queue.engine.Wait(r)
	c.waiting = false
	switch {
	case err != nil && !errors.Is(err, job.ErrTruncated):
		c.abandon(err)
	case err != nil || t.receive && (status.Bytes != t.buf.Size() && !t.upTo || status.Tag != c.tag):
		c.mismatch(t.peer, status.Tag, messageSize(status, err), sizeError(c.peer(t.peer), status.Bytes, t.buf.Size(), err), false)
	}
}

// messageSize returns the length of a message as it was sent.
func messageSize(status job.Status, err error) int {
	var truncated interface{ MessageSize() int }
	if errors.As(err, &truncated) {
		return truncated.MessageSize()
	}
	return status.Bytes
}

// sizeError returns nil if a message had the size that was expected.
func sizeError(peer, got, want int, truncated error) error {
	switch {
	case truncated != nil:
		return fmt.Errorf("%w about sizes: from rank %d: %w", job.ErrMismatch, peer, truncated)
	case got != want:
		return fmt.Errorf("%w about sizes: expected %d bytes from rank %d, got %d", job.ErrMismatch, want, peer, got)
	}
	return nil
}
