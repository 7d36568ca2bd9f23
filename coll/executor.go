package coll

import (
	"github.com/starling-mpi/starling/internal/core/collqueue/executor"
	"github.com/starling-mpi/starling/internal/core/revoke"
	"github.com/starling-mpi/starling/job"
)

// A sharedState is what a communicator shares with its subsets, on which one collective runs at a time.
type sharedState struct {
	selector *selector
	engine   *job.Engine
	state    *revoke.State // The engine's lock guards it.

	// These belong to the collective that is running.
	running   *executor.Operation
	err       error
	abandoned bool
	held      []*scratch
	awaited   revocable
}

// A rootComm is the executor.Executor of a communicator: the Comm from which its subsets derive, and their shared state.
type rootComm struct {
	comm   Comm
	shared sharedState
}

func (s *selector) NewExecutor(state *revoke.State, rank int, world []int, running *executor.Operation) executor.Executor[*Comm] {
	root := &rootComm{shared: sharedState{selector: s, engine: s.env.Engine(), state: state, running: running}}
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
	c := root.comm.among(ranks, &sharedState{selector: root.shared.selector, engine: root.shared.engine, state: root.shared.state,
		running: &executor.Operation{Name: name, Number: revoke.Now, Tag: tag}})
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
