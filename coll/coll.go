// Package coll is the framework of collective operations, for those who write a component.
//
// A component opens one [Module] a rank, which makes a [Context] for each communicator that it can
// serve. A context implements the collectives that it is good at, one interface each, as short
// blocking functions over a [Comm]. A communicator's calls, the non-blocking ones too, come to it one
// at a time and in order. It may decline any with [ErrSkip]. The tuned component is always open and
// declines nothing, so every call is served.
package coll

import (
	"errors"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An Opener opens a component for one rank. An error that wraps mca.ErrUnavailable leaves the
// component out, and must then come on all ranks alike.
type Opener func(env job.Env, params *mca.Params) (Module, error)

// A Component describes an implementation of collectives.
type Component = mca.Component[Opener]

// fallback names the component that takes every call on every communicator.
const fallback = "tuned"

// Framework holds the registered components.
var Framework = mca.NewFramework[Opener]("coll", "collective operations").Imply(fallback).Agreed()

// Register adds a component. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// ErrSkip passes a call on to the component that is next in priority. All ranks must skip alike, so
// decide by values that they share: the communicator, the root, packed sizes, the kernel's
// commutativity and parameters that are Agreed. Layouts and being in place differ between ranks.
var ErrSkip = errors.New("coll: call declined")

// A Module is an open component. It may also be a Starter.
type Module interface {
	// NewContext returns the context for a communicator of two or more ranks, or nil on all of them. It
	// is called at the communicator's first collective, perhaps for several communicators at once.
	// It must be cheap and must not communicate: a context sets itself up in a call that it takes.
	NewContext(c *Comm) Context
}

// A Starter is a Module with work to do once all ranks have opened it.
type Starter interface {
	// Start may Get what other ranks have Put. An error fails Init.
	Start() error
}

// A claimer is a Module that the user can ask for in certain calls, whatever its priority.
type claimer interface {
	// Claim is NewContext for a second context, which is tried before all that NewContext
	// has made, and declines the calls that the user has not asked for.
	Claim(c *Comm) Context
}

// An observer is a Module that is told what coll_base_verbose would log.
type observer interface {
	// Observe is called as a component starts an algorithm, on the goroutine that runs it.
	Observe(c *Comm, kind Kind, component, algorithm string)
}

// A Context is one component's state for one communicator. It implements any of [Barrierer],
// [Bcaster] and the like. Its methods are called one at a time, without the engine's lock.
type Context interface {
	// Free releases what the context holds. It is called once, after this rank's last call, when
	// other ranks may still be in theirs and the engine may have stopped. It must not communicate.
	Free()
}
