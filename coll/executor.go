package coll

import (
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
)

// An operation is one collective call, with all the collectives that it is built of.
type operation struct {
	Name     string // It is what the user called.
	Number   uint64 // It is revoke.Now for a call that is outside the communicator's order.
	Tag      int
	digester *digester
}

// A sharedState is what a communicator shares with its subsets, on which one collective runs at a time.
type sharedState struct {
	set    *Set
	engine *job.Engine
	state  *revoke.State // The engine's lock guards it.

	// These belong to the collective that is running.
	running   *operation
	err       error
	abandoned bool
	held      []*scratch
	awaited   revocable
}

// A rootComm runs a communicator's collectives. It is the Comm from which its subsets derive, and their shared state.
type rootComm struct {
	comm   Comm
	shared sharedState
}

func (s *Set) newExecutor(state *revoke.State, rank int, world []int, running *operation) *rootComm {
	root := &rootComm{shared: sharedState{set: s, engine: s.env.Engine(), state: state, running: running}}
	root.comm = Comm{sharedState: &root.shared, rank: rank, world: world}
	return root
}

func (root *rootComm) Comm() *Comm { return &root.comm }

func (root *rootComm) Finish(err error) error {
	if root.comm.isClean(0) {
		return err
	}
	return root.comm.finish(err)
}

func (root *rootComm) Abandon(cause error) {
	root.shared.engine.Lock()
	root.comm.abandon(cause)
	root.shared.engine.Unlock()
	_ = root.comm.finish(nil) // The caller has the cause.
}

func (root *rootComm) CreateGroup(name string, ranks []int, tag int, f func(*Comm) error) error {
	c := root.comm.among(ranks, &sharedState{set: root.shared.set, engine: root.shared.engine, state: root.shared.state,
		running: &operation{Name: name, Number: revoke.Now, Tag: tag}})
	c.transient = true
	defer c.freeContexts()
	return c.finish(f(c))
}

func (root *rootComm) Free() {
	root.comm.freeContexts()
	engine := root.shared.engine
	engine.Lock()
	defer engine.Unlock()
	root.shared.state.Free()
}
