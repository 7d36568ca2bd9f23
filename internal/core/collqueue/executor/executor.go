// Package executor is the interface through which package collqueue has package coll run its calls. C is *coll.Comm,
// which cannot be named here, since coll imports this package.
package executor

import (
	"github.com/starling-mpi/starling/internal/core/revoke"
	"github.com/starling-mpi/starling/pml"
)

// These digests are reserved, so no call has them.
const (
	// FailedDigest marks the messages of a rank that has met an error in the collective.
	FailedDigest = 1<<pml.DigestBits - 1 - iota
	// SetUpDigest marks the messages of Comm.SetUp.
	SetUpDigest
	// MonitorDigest marks the messages by which monitors compare calls.
	MonitorDigest
	// MinReservedDigest is the least of them.
	MinReservedDigest = MonitorDigest
)

// An Operation is one collective call, with all the collectives that it is built of.
type Operation struct {
	Name     string // It is what the user called.
	Number   uint64 // It is revoke.Now for a call that is outside the communicator's order.
	Tag      int
	Comparer Comparer
}

// A Comparer explains digests.
type Comparer interface {
	// Compare is given a digest that is not the running call's, and the size of what it came with.
	Compare(digest uint16, bytes int) Difference
}

// A Difference says how two ranks' calls differ. If that cannot be told, it has only Own.
type Difference struct {
	About       string // An example is "the root".
	Own, Theirs string // An example is "Bcast with root 0".
	// OtherSteps says that the ranks run different algorithms, and so cannot finish together.
	OtherSteps bool
}

// Components are one rank's open coll components. They are safe for concurrent use.
type Components[C any] interface {
	// Start is called once all ranks have opened theirs.
	Start() error
	// NewExecutor takes over a context that has been bound to these ranks. It involves no other rank and
	// no component. The caller keeps *running up to date.
	NewExecutor(state *revoke.State, rank int, world []int, running *Operation) Executor[C]
}

// An Executor runs one communicator's collectives, one at a time and without the engine's lock.
type Executor[C any] interface {
	// Comm returns the communicator that the collectives run on.
	Comm() C
	// Finish ends a collective. It returns err, or else the error that the Comm has recorded.
	Finish(err error) error
	// Abandon ends a collective that has not returned, and revokes the communicator. It returns when no
	// transfer has a buffer any more.
	Abandon(cause error)
	// CheckUnreceived looks for messages that show a rank to disagree about the running collective or the last, and
	// that this rank may never receive. The collective must be waiting, and the caller hold the engine's lock.
	CheckUnreceived()
	// CreateGroup runs f at once, even beside a collective, on a Comm whose rank i is the communicator's
	// ranks[i]. Just those ranks call it, with a tag that matches exactly and that nothing else uses meanwhile.
	CreateGroup(name string, ranks []int, tag int, f func(C) error) error
	// Free frees the context, and what the components hold.
	Free()
}
