package pml

import "github.com/starling-mpi/starling/job"

// A Peeker is a Shortcut that can see a message which is still in its transport. A probe, or a receive with
// wildcards, then leaves the message there for TryRecv, and it is never stored.
type Peeker interface {
	Shortcut
	// Peek describes the message that Recv would match now, and leaves it to be received. It may look as many
	// times as it is told. It does not poll, and the next poll shows what it has found to Probe.
	Peek(from, tag, looks int) (job.Status, Peeked)
}

// Peeked is the outcome of a Peek.
type Peeked uint8

const (
	// Declined means that it takes a poll to find the message.
	Declined Peeked = iota
	// NotYet means that nothing has come, and that a later Peek may find the message.
	NotYet
	// Found means that the Status describes the message.
	Found
)
