package coll

import (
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
	request *job.Request // nil if it has not started, or could not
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
	c.engine.Lock()
	c.start()
	c.engine.Unlock()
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
	c.engine.Lock()
	c.start()
	for i := range c.transfers[:n] {
		c.complete(&c.transfers[i])
	}
	c.engine.Unlock()
	c.transfers = slices.Delete(c.transfers, 0, n) // and lets go of the user's memory
	c.started -= n
	c.finished += Transfer(n)
}

// start needs the engine's lock.
func (c *Comm) start() {
	for ; c.started < len(c.transfers); c.started++ {
		t := &c.transfers[c.started]
		if err := c.engine.Err(); err != nil {
			c.Fail(err)
			continue
		}
		if c.space.freed {
			c.Fail(job.ErrClosed)
			continue
		}
		t.request = c.engine.NewRequest()
		switch {
		case t.receive:
			c.space.Recv(t.request, t.buf, c.peer(t.peer), c.tag)
		case c.err == nil:
			c.space.Send(t.request, t.buf, c.peer(t.peer), c.tag, 0)
		default:
			c.space.Send(t.request, datatype.Buffer{}, c.peer(t.peer), c.tag, 0)
		}
	}
}

// complete needs the engine's lock.
func (c *Comm) complete(t *transfer) {
	if t.request == nil {
		return
	}
	if !t.request.Completed() {
		t.request.Call = c.WaitingFor(t.peer)
	}
	status, err := c.engine.Wait(t.request)
	if err != nil || t.receive && status.Bytes != t.buf.Size() {
		c.Fail(transferError(c.peer(t.peer), status.Bytes, t.buf.Size(), err))
	}
}

func transferError(peer, got, want int, err error) error {
	switch {
	case errors.Is(err, job.ErrTruncated):
		return fmt.Errorf("%w about sizes: from rank %d: %w", job.ErrMismatch, peer, err)
	case err != nil:
		return err
	case got == 0:
		return fmt.Errorf("%w about sizes: expected %d bytes from rank %d, which has none or has met a mismatch itself",
			job.ErrMismatch, want, peer)
	}
	return fmt.Errorf("%w about sizes: expected %d bytes from rank %d, got %d", job.ErrMismatch, want, peer, got)
}
