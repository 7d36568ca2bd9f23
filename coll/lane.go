package coll

import (
	"time"

	"github.com/starling-mpi/starling/internal/collqueue/lane"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A family is what a communicator shares with its subsets, on which one collective runs at a time.
type family struct {
	selector *selector
	engine   *job.Engine
	space    *space
	running  *string // the name of the collective
	err      error
	watchdog *time.Timer
	held     []*scratch
}

// A space is a matching context. The engine's lock guards it.
type space struct {
	pml.Context
	freed bool
}

// An ancestor is the lane.Lane of a communicator: its own Comm, and all that its subsets share.
type ancestor struct {
	comm   Comm
	family family
	space  space
}

func (s *selector) NewLane(context pml.Context, rank int, world []int, running *string) lane.Lane[*Comm] {
	a := &ancestor{space: space{Context: context}}
	a.family = family{selector: s, engine: s.env.Engine(), space: &a.space, running: running}
	a.comm = Comm{family: &a.family, rank: rank, world: world, tag: -1}
	return a
}

func (a *ancestor) Comm() *Comm { return &a.comm }

func (a *ancestor) Finish(err error) error {
	if a.comm.settled(0) {
		return err
	}
	return a.comm.finish(err)
}

func (a *ancestor) Aside(name string, ranks []int, tag int, f func(*Comm) error) error {
	c := a.comm.among(ranks, &family{selector: a.family.selector, engine: a.family.engine, space: &a.space, running: &name}, tag)
	c.transient = true
	defer c.freeContexts()
	return c.finish(f(c))
}

func (a *ancestor) Free() {
	a.comm.freeContexts()
	engine := a.family.engine
	engine.Lock()
	defer engine.Unlock()
	a.space.freed = true
	if engine.Err() == nil {
		a.space.Free()
	}
}
