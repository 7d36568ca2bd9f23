// Package osc is the framework of one-sided communication: the components that give ranks access to
// each other's memory, for mpi.Window and package shmem alike. A job uses one, the same on all ranks.
//
// A component is opened, and puts its address (see job.Env); is started; and makes windows. It is
// called without the engine's lock, from any number of goroutines, and may block. When the engine
// stops, whatever blocks returns the engine's error. If the job outlives a peer (see job.Engine.Losses),
// a component fails what needs that peer, or else stops the engine.
//
// Arguments have been checked: ranks are in range, buffers are valid, accesses are not empty and lie
// inside the target's memory, and operations are built in and apply to their elements.
//
// Operations must complete while their target makes no call, so a component serves them from a
// job.Source.
package osc

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/pml"
)

// An Opener opens a component for one rank, whose messaging layer has the given name. An error that
// wraps mca.ErrUnavailable lets the next best be tried.
type Opener func(env job.Env, params *mca.Params, layer string) (Module, error)

// A Component describes an implementation of windows.
type Component = mca.Component[Opener]

// Framework holds the registered components. OpenSHMEM's parameter spml selects among them too.
var Framework = mca.NewFramework[Opener]("osc", "one-sided communication").Alias("spml").Agreed()

// Register adds a component. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// A Module is an open component. It may also be a Drainer.
type Module interface {
	// Start is called once all ranks have opened the component, before the engine runs. A context
	// that it takes from the messaging layer has the same id on all ranks of the world.
	Start(layer pml.Module) error
	// NewWindow is called by all ranks of a group, and fails on all or on none.
	NewWindow(g Group, spec Spec) (Window, error)
}

// A Drainer is a Module that has a last exchange with its peers in Finalize.
type Drainer interface {
	Module
	// Drain is called with the engine's lock, when all ranks have entered Finalize and this one has
	// freed its windows. It completes r when this rank is done.
	Drain(r *job.Request)
}

// A Group is the ranks that make a window together. It is valid during NewWindow.
type Group interface {
	// Rank returns this rank's place in the group.
	Rank() int
	// WorldRanks returns each rank's process (see job.Env). The slice never changes.
	WorldRanks() []int
	// Exchange is collective, and returns each rank's value. If any rank brings a failure, all get an
	// error instead.
	Exchange(value []byte, failure error) ([][]byte, error)
	// NewKey is collective, and returns a key for Env.Segment.
	NewKey() (string, error)
}

// A Spec describes a window's memory.
type Spec struct {
	// Sizes has each rank's bytes, which may be 0.
	Sizes []int
	// Allocate asks for zeroed, page-aligned memory that costs only what is touched. It is the same
	// on all ranks.
	Allocate bool
	// Memory is this rank's, unless it is to be allocated.
	Memory []byte
}

// A Place is a part of some rank's memory.
type Place struct {
	Rank   int // It is a rank in the group.
	Offset int // It counts bytes.
	// Type and Count lay elements over the memory, with displacement 0 at Offset. With a nil Type,
	// the place is one run of bytes. Either way it has the size of the operation's buffer.
	Type  *datatype.Type
	Count int // It counts elements of Type.
}

// A Completion says when an atomic operation takes effect.
type Completion uint8

const (
	// Now waits for the operation, and returns the previous value.
	Now Completion = iota
	// ByFlush completes the operation by the next flush.
	ByFlush
	// Signal is ByFlush, but starts at once and takes effect after the earlier Puts to its rank.
	Signal
)

// A Window is one rank's access to the memory of a group. Ranks are the group's. It may also be a Fencer.
//
// Accumulate and Atomic are atomic against each other, element by element, as long as all give a
// place the same type. Those from one origin to one place take effect in the order of the calls.
// Puts and Gets have no order.
type Window interface {
	// Memory returns a rank's memory if this rank can address it, as it can its own. The caller then
	// copies to and from it, and does not call Put or Get. With atomics, it may use [Atomic.Apply] too,
	// and does not call Flush: Accumulate and Atomic must then be complete when they return.
	Memory(rank int) (bytes []byte, atomics bool)

	// Put has finished with src when it returns, and completes by the next flush.
	Put(src datatype.Buffer, to Place) error
	// Get borrows dst until it completes, by the next flush.
	Get(dst datatype.Buffer, from Place) error
	// Accumulate is a Put that combines. The target's elements are laid out as src's are, which are
	// those of a Go slice, and are aligned.
	Accumulate(src datatype.Buffer, rank, offset int, o op.Op) error
	// Atomic operates on one number, which is aligned.
	Atomic(a Atomic, rank, offset int, when Completion) (previous uint64, err error)

	// Order makes the updates so far take effect before later ones to the same rank.
	Order() error
	// Flush completes this rank's operations on one rank, at both ends.
	Flush(rank int) error
	// FlushAll is Flush for all ranks.
	FlushAll() error

	// Lock waits for a rank's lock, which nobody waits for indefinitely while others come and go.
	// Each call is a holder of its own.
	Lock(rank int, exclusive bool) error
	// Unlock undoes a Lock. The caller has flushed.
	Unlock(rank int, exclusive bool) error

	// Free is called once, with no other call in progress, when all ranks have called FlushAll after
	// their last operation or the engine has stopped. Allocated memory must stay addressable.
	Free() error
}

// A Fencer is a Window that may have a quicker way to end a fence than FlushAll and a barrier.
type Fencer interface {
	Window
	// CanFence reports whether Fence may be used. The answer never changes, and is the same on all ranks.
	CanFence() bool
	// Fence is collective, and returns when the operations that all ranks had started on the window are
	// complete. A rank makes one such call at a time. While it waits for another rank's, it is known as call.
	Fence(call job.Call) error
}
