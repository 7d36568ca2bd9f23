package revoke

import (
	"bytes"
	"errors"
	"time"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

var gracePeriod = mca.Duration("coll_base_mismatch_grace", 5*time.Second,
	"how long ranks that disagree in a collective have to finish it, before its communicator is revoked").Level(9)

// noticeTag matches exactly, and is next to the tag of the watchdog's control messages.
const noticeTag = pml.MinCollectiveTag - 2

type noticeKind uint8

const (
	mismatch   noticeKind = iota
	suspicion             // See [State.Suspect].
	revocation            // Each rank acknowledges it.
	ack                   // This acknowledges a revocation.
	allAcked              // All ranks have acknowledged the revocation.
)

// A notice is the message that tells a rank of a failed collective. It is also that error.
type notice struct {
	Number     uint64 // This is the number of the collective.
	Context    uint32 // This is the receiver's context.
	ReplyTo    uint32 // This is the sender's context.
	Kind       noticeKind
	IsMismatch bool
	IsPeerLost bool
	Text       [493]byte
}

func (n *notice) Error() string { return string(bytes.TrimRight(n.Text[:], "\x00")) }

func (n *notice) Is(class error) bool {
	return n.IsMismatch && class == job.ErrMismatch || n.IsPeerLost && class == job.ErrPeerLost
}

// A Notifier sends and receives the notices of all of a rank's communicators. It keeps one receive
// posted, and is a job.Source only while it has a notice to act on, so a healthy job pays nothing.
type Notifier struct {
	engine  *job.Driver
	grace   time.Duration
	states  map[uint32]*State // It holds each State whose context is not freed, by the context's id.
	comm    *State
	receive *job.Request
	inbox   notice
	arrived bool // The receive has ended, and Poll has yet to act on that.
	stopped bool
}

// NewNotifier returns the Notifier of a rank. It needs no lock.
func NewNotifier(engine *job.Driver, params *mca.Params) *Notifier {
	return &Notifier{engine: engine, grace: gracePeriod.In(params), states: map[uint32]*State{}}
}

// Add takes over a new context. It must come before any other rank learns the context's id.
func (n *Notifier) Add(context pml.Context) *State {
	s := &State{Context: context, notifier: n}
	n.states[context.ID()] = s
	return s
}

// Listen has notices travel on a communicator of the whole world, which is not the program's.
func (n *Notifier) Listen(comm *State) {
	n.comm = comm
	if !n.active() {
		return
	}
	n.receive = n.engine.NewRequest()
	n.receive.Call = job.Call{}
	n.receive.Then(func(err error) error {
		// The layer is in the middle of a delivery, and must not be called until Poll.
		if err == nil || errors.Is(err, job.ErrPeerLost) {
			n.arrived = true
			n.engine.Register(n)
			n.engine.Wake()
		}
		return err
	})
	comm.Context.Recv(n.receive, datatype.Ptr(&n.inbox), pml.AnySource, noticeTag)
}

// Stop ends the notices, once all ranks are in Finalize and before the messaging layer's last exchange.
// It takes the engine's lock.
func (n *Notifier) Stop() {
	n.engine.Lock()
	defer n.engine.Unlock()
	n.stopped = true
	for _, s := range n.states {
		s.allowDrop()
	}
}

func (n *Notifier) active() bool {
	return n.comm != nil && !n.comm.freed && !n.stopped && n.engine.Err() == nil
}

// Poll acts on the notices that have arrived.
func (n *Notifier) Poll() (events int) {
	for ; n.arrived; events++ {
		n.engine.Unregister(n)
		n.arrived = false
		if status, err := n.engine.Release(n.receive); err == nil { // Otherwise its sender has died in the middle of it.
			n.handle(status.Source, n.inbox)
		}
		n.Listen(n.comm)
	}
	return events
}

func (n *Notifier) handle(from int, what notice) {
	if what.Kind == revocation {
		n.send(from, notice{Kind: ack, Context: what.ReplyTo})
	}
	if s := n.states[what.Context]; s != nil {
		s.handle(what)
	}
}

// Arm keeps the engine awake for Poll.
func (*Notifier) Arm() (fd int, idle bool) { return -1, false }

// broadcast sends a notice to the other ranks of a communicator, and does not wait for that.
func (n *Notifier) broadcast(s *State, what notice) {
	for rank, id := range s.ids {
		if rank != s.rank {
			what.Context, what.ReplyTo = id, s.Context.ID()
			n.send(s.world[rank], what)
		}
	}
}

func (n *Notifier) send(to int, what notice) {
	if n.active() {
		n.comm.Context.Send(n.engine.NewRequest(), datatype.Ptr(&what), to, noticeTag, 0)
	}
}
