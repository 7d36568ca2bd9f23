// Package coll is the framework of collective operations: it queues a communicator's calls,
// prepares their buffers, and offers each call to the components in turn.
//
// A component opens one [Provider] a rank, which makes a [Module] for each communicator that it can
// serve. A module implements the collectives that it is good at, one interface each, as short
// blocking functions over a [Comm]. It may decline any call with [ErrSkip]. The tuned component is
// always open and declines nothing, so every call finds a taker.
//
// Package mpi keeps a [Selector] for the rank and a [Queue] for each communicator.
package coll

import (
	"errors"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An Opener opens a component for one rank. An error that wraps mca.ErrUnavailable leaves the
// component out, and must then come on all ranks alike.
type Opener func(env job.Env, params *mca.Params) (Provider, error)

// A Component describes an implementation of collectives.
type Component = mca.Component[Opener]

// complete names the component that takes every call on every communicator.
const complete = "tuned"

// Framework holds the registered components.
var Framework = mca.NewFramework[Opener]("coll", "collective operations").Imply(complete).Agreed()

// Register adds a component. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// ErrSkip passes a call on to the component that is next in priority. All ranks must skip alike, so
// decide by values that they share: the communicator, the root, packed sizes, the kernel's
// commutativity and parameters that are Agreed. Layouts and being in place differ between ranks.
var ErrSkip = errors.New("coll: call declined")

// A Provider is an open component. It may also be a Starter, a Claimer or an Observer.
type Provider interface {
	// Module returns the module for a communicator of two or more ranks, or nil on all of them. It
	// is called at the communicator's first collective, perhaps for several communicators at once.
	// It must be cheap and must not communicate: a module sets itself up in a call that it takes.
	Module(c *Comm) Module
}

// A Starter is a Provider with work to do once all ranks have opened it.
type Starter interface {
	Provider
	// Start may Get what other ranks have Put. An error fails Init.
	Start() error
}

// A Claimer is a Provider whose parameters can ask for it by collective.
type Claimer interface {
	Provider
	// Claims reports whether the component goes first for a collective, whatever its priority.
	Claims(kind Kind) bool
}

// An Observer is a Provider that is told what coll_base_verbose would log.
type Observer interface {
	Provider
	// Observe is called as a component starts an algorithm, on the goroutine that runs it.
	Observe(c *Comm, kind Kind, component, algorithm string)
}

// A Module is one component's state for one communicator. It implements any of [Barrierer],
// [Bcaster] and the like. Its methods are called one at a time, without the engine's lock.
type Module interface {
	// Free releases what the module holds. It is called once, after this rank's last call, when
	// other ranks may still be in theirs and the engine may have stopped. It must not communicate.
	Free()
}
