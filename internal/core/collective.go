package core

import (
	"cmp"
	"errors"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/job"
)

// A Collective holds the arguments of a collective, as the user gave them.
type Collective = coll.Call

// Run runs a collective. It keeps no pointer to call.
func (c *Comm) Run(call *Collective) error {
	if c = c.orNull(); c == nullComm {
		return c.CallError(call.Name, ErrNullComm)
	}
	err := c.checkCollective(call)
	if err == nil {
		err = c.queue.Run(call)
	}
	if err != nil {
		return c.CallError(call.Name, c.explain(err))
	}
	return nil
}

// Start starts a collective. The caller may reuse call and its slices at once.
func (c *Comm) Start(call *Collective) Request {
	c = c.orNull()
	c.engine.Lock()
	r := c.newRequest(call.Name, job.Collective, job.NoPeer, 0, 0)
	err := c.usable()
	if err == nil {
		err = c.checkCollective(call)
	}
	if err != nil {
		r.Complete(err)
	}
	handle := c.handOutAndUnlock(r)
	if err == nil {
		c.queue.Start(r, call)
	}
	return handle
}

// Do runs a collective of the caller's own, unless that has found a failure.
func (c *Comm) Do(name string, failure error, f func(*coll.Comm) error) error {
	if c = c.orNull(); failure == nil || c == nullComm {
		failure = c.do(name, f)
	}
	return c.CallError(name, failure)
}

// Go is Do without waiting.
func (c *Comm) Go(name string, failure error, f func(*coll.Comm) error) Request {
	c = c.orNull()
	c.engine.Lock()
	r := c.newRequest(name, job.Collective, job.NoPeer, 0, 0)
	if failure = cmp.Or(c.usable(), failure); failure != nil {
		r.Complete(failure)
	}
	handle := c.handOutAndUnlock(r)
	if failure == nil {
		c.queue.Go(r, name, f)
	}
	return handle
}

// Agree is [agreement.Reach] as a collective of c, and so a barrier too. A rank that brings a failure gets its own
// back. The error is a cause.
func (c *Comm) Agree(vote agreement.Vote) error {
	return cmp.Or(vote.Failure, c.orNull().do("Agree", func(c *coll.Comm) error { return agreement.Reach(c, vote) }))
}

// do runs f as one of c's collectives.
func (c *Comm) do(name string, f func(*coll.Comm) error) error {
	if c == nullComm {
		return ErrNullComm
	}
	return c.explain(c.queue.Do(name, f))
}

// explain tells whether Free or Finalize has closed the queue, which does not know.
func (c *Comm) explain(err error) error {
	if errors.Is(err, job.ErrClosed) {
		return cmp.Or(c.checkUsable(), err)
	}
	return err
}
