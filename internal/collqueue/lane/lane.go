// Package lane is what package coll does for package collqueue, and for nobody else. C is *coll.Comm,
// which cannot be named here.
package lane

import "github.com/starling-mpi/starling/pml"

// MinTag is the lowest tag that a Lane and its subsets use. They count down from -1.
const MinTag = pml.MinCollectiveTag

// Components are one rank's open coll components. They are safe for concurrent use.
type Components[C any] interface {
	// Start is called once all ranks have opened theirs.
	Start() error
	// NewLane takes over a context that has been bound to these ranks. It involves no other rank and
	// no component. The caller keeps the name of the running collective in *running, for reports.
	NewLane(context pml.Context, rank int, world []int, running *string) Lane[C]
}

// A Lane runs one communicator's collectives, one at a time and without the engine's lock.
type Lane[C any] interface {
	// Comm returns what they run on.
	Comm() C
	// Finish ends a collective. It returns err, or else the error that the Comm has recorded.
	Finish(err error) error
	// Aside runs f at once, even beside a collective, on a Comm whose rank i is the communicator's
	// ranks[i]. Just those ranks call it, with a tag below MinTag that nothing else uses meanwhile.
	Aside(name string, ranks []int, tag int, f func(C) error) error
	// Free frees the context, and what the components hold.
	Free()
}
