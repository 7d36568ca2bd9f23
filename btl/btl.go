// Package btl is the framework of byte transfer layers: the transports that pml/ob1 drives.
//
// A transport carries frames from one rank to another, reliably and in order, and knows nothing of
// what they mean. A frame is written in place: the sender reserves room, fills it and commits it.
// When there is no room the transport says so, and says again when there is.
//
// A transport is opened, and puts its address (see job.Env); is started, and registers a
// job.Source; is asked for a peer when a first message goes there; and is closed after the engine
// has stopped. From Connect on it is called with the engine's lock held, and never blocks. It
// reports a broken link through Env.Fail. It needs no closing handshake, and need not flush on Close: no rank
// closes before all have received what they wait for.
//
// Package btltest checks a transport against this contract.
package btl

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An Opener opens a transport for one rank. An error that wraps mca.ErrUnavailable lets the job go
// on without it.
type Opener func(env job.Env, params *mca.Params) (Module, error)

// A Component describes a transport. Of those that reach a peer, the highest priority serves it.
type Component = mca.Component[Opener]

// Framework holds the registered transports.
var Framework = mca.NewFramework[Opener]("btl", "transports for pml/ob1").Agreed()

// Register adds a transport. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// A Module is an open transport. It may also be a Survivor.
type Module interface {
	// Start is called, without the lock, once all ranks have opened their transports. From then on
	// the module takes frames from any peer, whether or not it was asked to Connect to that peer.
	Start(Sink) error
	// Connect returns the Endpoint of a peer, or false if this transport does not reach it. It is called
	// at most once a peer, possibly from within a call to the Sink. It does not wait for a
	// connection: until there is one, the Endpoint buffers or is full.
	Connect(peer int) (Endpoint, Limits, bool)
	// Close frees all goroutines, descriptors and memory. It may come without a Start.
	Close() error
}

// An Endpoint sends frames to one peer. It may also be a Streamer, a Peeker, a Filler or a Copier.
type Endpoint interface {
	// Reserve returns room for a frame of n bytes, where 0 < n <= Limits.MaxFrame. It returns nil if
	// the transport is full, and Sink.Writable follows when it is worth asking again. Other senders may wait
	// behind the room, so the caller fills and commits it at once, and reserves nothing else meanwhile.
	Reserve(n int) []byte
	// Commit sends the frame just reserved. With more, the transport may hold the frame back to
	// join it with later ones, until its next poll at the latest.
	Commit(more bool)
}

// A Sink takes what arrives. A transport calls it only from its Source's Poll. The Sink may send
// from within these calls, to any peer.
type Sink interface {
	// Deliver hands over a frame, which is borrowed for the call.
	Deliver(peer int, frame []byte)
	// Writable says that an Endpoint which was full may have room. Needless calls do no harm.
	Writable(peer int)
}

// MinFrame is the least MaxFrame that a transport may have.
const MinFrame = 128

// Limits describes an Endpoint.
type Limits struct {
	// MaxFrame is the size of the largest frame.
	MaxFrame int
	// Eager is the size of the largest message that is worth sending before its receive is posted.
	Eager int
	// Ways holds the protocols by which a larger message may move. A transport that is no Copier leaves it zero.
	Ways Way
	// Prompt says that Commit never holds a frame back, so that no poll need follow it.
	Prompt bool
}
