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

// A Topology lists a rank's neighbours, for a Collective among them.
type Topology = coll.Topology

// These are the kinds of the core's own collectives, by which ranks notice that they are in different calls.
var (
	KindDup        = coll.NewKind("Dup")
	KindSplit      = coll.NewKind("Split")
	KindCreateCart = coll.NewKind("CreateCart")
	KindSub        = coll.NewKind("Sub")

	kindSplitShared = coll.NewKind("SplitShared")
	kindCreateGraph = coll.NewKind("CreateGraph")
	kindAllocWindow = coll.NewKind("AllocWindow")
	kindNewWindow   = coll.NewKind("NewWindow")
)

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

// Agree is [agreement.Reach] as a collective of c, and so a barrier too. Reports and traces show it as the user's
// call of that name. A rank that brings a failure gets its own back. The error is a cause.
func (c *Comm) Agree(name string, vote agreement.Vote) error {
	return cmp.Or(vote.Failure, c.orNull().do(coll.Custom, name, func(c *coll.Comm) error { return agreement.Reach(c, vote) }))
}

// do runs f as one of c's collectives.
func (c *Comm) do(kind coll.Kind, name string, f func(*coll.Comm) error) error {
	if c == nullComm {
		return ErrNullComm
	}
	return c.explain(c.queue.RunFunc(kind, name, f))
}

// explain tells whether Free or Finalize has closed the queue, which does not know.
func (c *Comm) explain(err error) error {
	if errors.Is(err, job.ErrClosed) {
		return cmp.Or(c.checkUsable(), err)
	}
	return err
}
