// Package mtl is the framework of matching transport layers: the fabrics that match messages with
// receives themselves, and that pml/cm drives. A job uses one, the same on all ranks.
//
// A layer moves contiguous bytes, and knows nothing of datatypes or communicators. It is opened, and
// puts its address (see job.Env); is started, and registers a job.Source; and is closed after the
// engine has stopped. Except for Start and Close, it is called with the engine's lock held and waits
// for no peer. It reaches every rank, its own included, and reports a broken link through Env.Fail.
// It need not flush on Close: no rank closes before all have received what they wait for.
//
// Package mtltest checks a layer against this contract.
package mtl

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An Opener opens a layer for one rank. An error that wraps mca.ErrUnavailable lets the next best
// be tried.
type Opener func(env job.Env, params *mca.Params) (Module, error)

// A Component describes a layer.
type Component = mca.Component[Opener]

// Framework holds the registered layers.
var Framework = mca.NewFramework[Opener]("mtl", "matching transports for pml/cm").Agreed()

// Register adds a layer. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// A Module is an open layer.
//
// A message takes the oldest receive that matches it, and a receive the oldest message. Messages
// from one rank arrive in the order sent. Operations may end in any order.
type Module interface {
	// Start is called, without the lock, once all ranks have opened the layer.
	Start(Sink) error
	// Limits returns the same at each call.
	Limits() Limits

	// Send sends r.Data, under r.Envelope, to a process.
	Send(r *Request, peer int, mode Mode)
	// Recv receives a message that matches r.Envelope into r.Data. Of a longer one it takes what
	// fits, which is an error for neither side.
	Recv(r *Request, ignore Wildcards)
	// Probe reports whether Recv would match a message that has already arrived, and sets r.Envelope
	// and r.Length. With claim, it takes the message out of matching and notes it in r.Handle.
	Probe(r *Request, ignore Wildcards, claim bool) bool
	// RecvClaimed receives the message that Probe has claimed with r into r.Data.
	RecvClaimed(r *Request)
	// Cancel withdraws a Recv that is not done, if nothing has matched it. No Sink.Done follows then.
	Cancel(r *Request) bool

	// Close frees all goroutines, descriptors and memory. It may come without a Start, and with
	// operations unfinished.
	Close() error
}

// A Sink is told what has happened, from a poll or from within a call to the Module. It does not
// call the Module in turn.
type Sink interface {
	// Done gives back the Request of a Send, Recv or RecvClaimed.
	Done(r *Request, err error)
	// Unexpected says that a message has arrived which no receive matches. It is how the messages of
	// a freed communicator come to be received and dropped.
	Unexpected(context uint32)
}

// An Envelope is what is matched. The layer gives no meaning to its numbers.
type Envelope struct {
	Context uint32 // It may be any number, and is never a wildcard.
	Source  int    // It is at least 0, and less than Env.Processes.
	Tag     int    // It is within the Limits.
}

// A Request is an operation in flight. The layer borrows it, and its Data, until Sink.Done.
type Request struct {
	// Envelope becomes that of the message when a receive is done.
	Envelope
	Data []byte // It is sent, or received into.
	// Length is the whole length of the message that was received or probed, even if Data is shorter.
	Length int

	// Handle is the layer's own, and Owner the caller's.
	Handle, Owner any
}

// Wildcards says which parts of an Envelope a receive ignores.
type Wildcards uint8

const (
	// AnySource matches every source.
	AnySource Wildcards = 1 << iota
	// AnyTag matches every tag that is not negative.
	AnyTag
	// EveryTag matches negative tags too.
	EveryTag
	// AnyDigest matches every tag that differs only in its low DigestBits.
	AnyDigest
)

// DigestBits is pml.DigestBits.
const DigestBits = 15

// A Mode holds the options of a send.
type Mode uint8

const (
	// Sync ends the send only once a receive has taken the message. A claim is not enough.
	Sync Mode = 1 << iota
	// More allows the message to be held back to join later ones, until the next poll at the latest.
	More
)

// Limits describes a layer. The caller keeps within them.
type Limits struct {
	// MaxTag is the largest tag, at least 1<<23 - 1. The least is -2*MaxTag-2.
	MaxTag int
	// Contexts is how many contexts a rank may have in use at once. Their numbers may be any.
	Contexts int
	// MaxBytes is the largest size of a Request's Data.
	MaxBytes int
	// WhyMaxBytes tells a user who runs into MaxBytes where it comes from.
	WhyMaxBytes string
}
