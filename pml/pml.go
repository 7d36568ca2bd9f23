// Package pml is the framework of point-to-point messaging layers: the components that match
// messages with receives and move them. A job uses one, the same on all ranks.
//
// A layer is opened, and puts its address (see job.Env); is started, and registers a job.Source;
// serves contexts; and is closed after the engine has stopped. Except for Start and Close, it is
// called with the engine's lock held, never blocks, and is not called once the engine has stopped.
// Its arguments have been checked: buffers are valid, and ranks and tags in range.
//
// Package pmltest checks a layer against this contract.
package pml

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// An Opener opens a layer for one rank. An error that wraps mca.ErrUnavailable lets the next best
// be tried.
type Opener func(env job.Env, params *mca.Params) (Module, error)

// A Component describes a layer.
type Component = mca.Component[Opener]

// Framework holds the registered layers.
var Framework = mca.NewFramework[Opener]("pml", "point-to-point messaging layer")

// Register adds a layer. Call it from an init function.
func Register(c Component) { Framework.Register(c) }

// The wildcards of receives and probes. AnyTag matches no negative tag.
const (
	AnySource = -1<<30 - iota
	AnyTag
)

// A Module is an open layer. It may also be a Drainer or a Survivor.
type Module interface {
	// Start is called once all ranks have opened the layer.
	Start() error
	// Limits returns the same at each call.
	Limits() Limits
	// NewContext returns a matching space, which takes messages from then on. Ids come from a
	// counter that starts at 0, wraps around and skips those in use, so that a message for a freed
	// context is not taken for one of a new context. It fails if all ids are in use.
	NewContext() (Context, error)
	// Close frees all goroutines, descriptors and memory. It may come without a Start, and with
	// operations unfinished.
	Close() error
}

// A Drainer is a Module that has a last exchange with its peers in Finalize.
type Drainer interface {
	Module
	// Drain is called when all ranks have entered Finalize, and completes r when this rank is done.
	// The engine goes on polling until all ranks are.
	Drain(r *job.Request)
}

// A Survivor is a Module that can go on when a peer has died. Under any other, a death ends the job.
type Survivor interface {
	Module
	// Disconnect is called once for a dead peer, from a poll. The layer takes what has arrived from it, and
	// completes with loss.Err each operation that needs more of it, now and later: sends, and the receives
	// and watches that name it or have matched a message whose data it still had. A receive's Status then
	// has the source. Receives from AnySource stay posted.
	Disconnect(loss job.Loss)
}

// Limits describes a layer.
type Limits struct {
	// MaxTag is the largest tag, from 1<<23 - 1 to 1<<29 - 1. The layer also carries tags down to
	// -2*MaxTag-2, which keep the library's own messages apart from the user's. See CollectiveTag.
	MaxTag int
}

// A Mode holds the options of a send.
type Mode uint8

const (
	// Sync completes the send only once a receive has taken the message.
	Sync Mode = 1 << iota
	// More says that the caller will not wait at once, so the message may be held back to join later
	// ones, until the next poll at the latest.
	More
)

// A Context is one communicator's matching space, on one rank. Ranks are the communicator's.
//
// Messages from one rank match in the order sent, and receives in the order posted. An operation
// reports through its Request: it sets the Status, unless it is a send, and calls Complete, within
// the call or from a later poll. It borrows its Buffer until then.
type Context interface {
	// ID is what peers put on their messages for this context.
	ID() uint32
	// Bind names the members, before any other use but Free. Member i is process world[i] (see
	// job.Env), and its context has ids[i]. The slices are not changed afterwards.
	Bind(rank int, world []int, ids []uint32)

	// Send completes once src may be reused, and no sooner than mode allows. The built-in layers also
	// wait for the receive when the receiver has reached pml_base_unexpected_limit.
	Send(r *job.Request, src datatype.Buffer, to, tag int, mode Mode)
	// Recv completes with Truncated if the message is longer than dst. The Status then has its
	// source and tag, and dst's size. Nothing outside dst is written, and the sender succeeds.
	Recv(r *job.Request, dst datatype.Buffer, from, tag int)
	// Probe reports whether Recv would match a message that has already arrived, and sets r.Status.
	// With claim, it takes the message out of matching and notes it in r.Handle. It neither polls
	// nor completes r.
	Probe(r *job.Request, from, tag int, claim bool) bool
	// RecvClaimed receives a claimed message. r has the Status and Handle that Probe gave, but need
	// not be the same Request. It works after Free too.
	RecvClaimed(r *job.Request, dst datatype.Buffer)
	// Cancel withdraws an incomplete Recv, if nothing has matched it, and completes it with
	// job.ErrCanceled. It works after Free too.
	Cancel(r *job.Request) bool

	// Free ends the context once its operations have completed. Messages that no receive has
	// taken by then are dropped.
	Free()
}

// A Shortcut is a Context that can finish some calls without a Request. Either method may
// decline, having done nothing, and the call then takes the ordinary path.
type Shortcut interface {
	Context
	// TrySend reports whether it has done all that Send would. The Mode is not Sync.
	TrySend(src datatype.Buffer, to, tag int, mode Mode) bool
	// TryRecv reports whether it has done all that Recv would, with no error, for a source and a tag
	// that are no wildcards. It may look for the message as many times as it is told.
	TryRecv(dst datatype.Buffer, from, tag, looks int) (bytes int, ok bool)
}

// A Watcher is a Context in which probes can wait, at no cost to the messages that they do not match.
// In any other, each probe that waits is tried after each poll.
type Watcher interface {
	Context
	// Watch has r wait for a message that Probe has just failed to find. A message that no posted
	// receive takes completes the requests that it matches, oldest first, until it has been claimed.
	// To that end, a function given to r.Then may call Probe, with another Request, and finds it.
	//
	// Cancel withdraws r as it does a Recv, and Free completes it with job.ErrClosed.
	Watch(r *job.Request, from, tag int)
}

// A Lister is a Context that can show its unexpected messages, for the report on a job that hangs.
type Lister interface {
	Context
	// Unmatched visits each message that has arrived and that nothing has matched, in any order. It
	// changes nothing.
	Unmatched(visit func(job.Status))
}

// Truncated returns the error of a receive whose message was too long.
func Truncated(message, buffer int) error { return truncation{message, buffer} }

type truncation struct{ message, buffer int }

func (t truncation) Error() string {
	return fmt.Sprintf("%v: %d bytes for a buffer of %d", job.ErrTruncated, t.message, t.buffer)
}

func (truncation) Unwrap() error      { return job.ErrTruncated }
func (t truncation) MessageSize() int { return t.message }
