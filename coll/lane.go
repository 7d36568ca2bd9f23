package coll

import (
	"github.com/starling-mpi/starling/internal/core/collqueue/lane"
	"github.com/starling-mpi/starling/internal/core/revoke"
	"github.com/starling-mpi/starling/job"
)

// A family is what a communicator shares with its subsets, on which one collective runs at a time.
type family struct {
	selector *selector
	engine   *job.Engine
	state    *revoke.State // The engine's lock guards it.

	// These belong to the collective that is running.
	running   *lane.Operation
	err       error
	abandoned bool
	held      []*scratch
	awaited   revocable
}

// An ancestor is the lane.Lane of a communicator: its own Comm, and all that its subsets share.
type ancestor struct {
	comm   Comm
	family family
}

func (s *selector) NewLane(state *revoke.State, rank int, world []int, running *lane.Operation) lane.Lane[*Comm] {
	a := &ancestor{family: family{selector: s, engine: s.env.Engine(), state: state, running: running}}
	a.comm = Comm{family: &a.family, rank: rank, world: world}
	return a
}

func (a *ancestor) Comm() *Comm { return &a.comm }

func (a *ancestor) Finish(err error) error {
	if a.comm.settled(0) {
		return err
	}
	return a.comm.finish(err)
}

func (a *ancestor) Abandon(cause error) {
	a.family.engine.Lock()
	a.comm.abandon(cause)
	a.family.engine.Unlock()
	_ = a.comm.finish(nil) // The caller has the cause.
}

func (a *ancestor) CreateGroup(name string, ranks []int, tag int, f func(*Comm) error) error {
	c := a.comm.among(ranks, &family{selector: a.family.selector, engine: a.family.engine, state: a.family.state,
		running: &lane.Operation{Name: name, Number: revoke.Now, Tag: tag}})
	c.transient = true
	defer c.freeContexts()
	return c.finish(f(c))
}

func (a *ancestor) Free() {
	a.comm.freeContexts()
	engine := a.family.engine
	engine.Lock()
	defer engine.Unlock()
	a.family.state.Free()
}
