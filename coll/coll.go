package coll

import (
	"errors"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
)

// An Opener opens a component for one rank. An error that wraps mca.ErrUnavailable leaves the
// component out, and must then come on all ranks alike.
type Opener func(env job.Env, params *mca.Params) (Module, error)

// A Component describes an implementation of collectives.
type Component = mca.Component[Opener]

// Framework holds the registered components.
var Framework = mca.NewFramework[Opener]("coll", "collective operations").Agreed()

// Register adds a component. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// ErrSkip passes a call on to the component that is next in priority. All ranks must skip alike, so
// decide by values that they share: the communicator, the root, packed sizes, the kernel's
// commutativity and parameters that are Agreed. Layouts and being in place differ between ranks.
var ErrSkip = errors.New("coll: call declined")

// A Module is an open component. It may also be a [Starter], and [Concurrent].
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

// A Concurrent is a Module whose contexts keep nothing from one call to the next that ranks must agree on. A
// communicator gets as many of them as it has calls running, so one call does not hold up the next. Which calls
// a context sees differs between ranks.
type Concurrent interface {
	// Concurrent only marks the module, and is never called.
	Concurrent()
}

// A claimer is a Module that the user can ask for in certain calls, whatever its priority.
type claimer interface {
	// Claim is NewContext for a second context, which is tried before all that NewContext
	// has made, and declines the calls that the user has not asked for.
	Claim(c *Comm) Context
}

// An observer is a Module that is told what coll_base_verbose would log.
type observer interface {
	// Observe is called as a component starts an algorithm, on the goroutine that runs it. Several may at once.
	Observe(c *Comm, kind Kind, component, algorithm string)
}

// A Context is one component's state for one communicator. It implements any of [Barrierer],
// [Bcaster] and the like. Its methods are called one at a time, without the engine's lock. It must
// not embed its Comm, whose methods would pass for its own and call themselves.
type Context interface {
	// Free releases what the context holds. It is called once, after this rank's last call, when
	// other ranks may still be in theirs and the engine may have stopped. It must not communicate.
	Free()
}

// A Shortcut is a serial Context that can run some calls before they are dispatched, which spares the shortest ones
// a third of their work. It is asked only if it is the best context of its communicator.
type Shortcut interface {
	// TryRun reports whether it has run the call, and has left any error in its Comm. Otherwise it has done nothing.
	// Ranks may differ in that, as it is given only buffers without gaps, so both ways must look the same to the others.
	// A Bcast has only dst. The buffers may overlap in any way, but those of a reduction are the same or apart.
	TryRun(kind Kind, root int, dst, src []byte, k op.Kernel) bool
}

// A Poller is a serial Context that can leave some calls where it would wait, and go on when it is given the same
// call again. That lets a caller who must not block, such as Test, advance them; see [Comm.Suspend].
type Poller interface {
	// CanPoll reports whether the context will take its next call and can suspend it. bytes is the size of the
	// larger buffer. The answer may differ between ranks. It is called with the engine's lock.
	CanPoll(kind Kind, bytes int) bool
}
