package mpi

import (
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core/blame"
	"github.com/starling-mpi/starling/internal/debug/check"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// These are far from 0, so that a slip such as rank-1 on rank 0 is ErrRank.
const (
	// AnySource matches a message from any rank.
	AnySource = pml.AnySource - iota
	// AnyTag matches a message with any tag.
	AnyTag
	// ProcNull is a peer with whom sends and receives complete at once.
	ProcNull
	// Undefined is a Split color that joins nothing, and the rank of one that is not a member.
	Undefined
)

// A Comm is a communicator: a group of ranks, and a space for their messages that no other
// communicator sees.
type Comm struct {
	session  *Session
	engine   *job.Driver
	context  pml.Context
	shortcut pml.Shortcut // It is the context again, or nil.
	queue    *coll.Queue
	state    *revoke.State

	rank    int
	world   []int // It gives each member's rank in the job.
	maxTag  int
	revoked error  // The engine's lock guards it.
	freed   bool   // The engine's lock guards it.
	label   uint32 // It names the communicator in job.Call.Context.

	unwrapped pml.Context // It is the PML's own context, which context may wrap.
	audit     *audit      // It is the session's.
	origin    string      // This call made the communicator.
	firstID   uint32      // It is the id of rank 0's context.
	blameHandle

	sendResult func(error) error // It is state.SendResult, bound once so that a send allocates nothing.
}

type blameHandle = blame.Handle

// newContext takes the engine's lock.
func (s *Session) newContext() (*revoke.State, error) {
	s.engine.Lock()
	defer s.engine.Unlock()
	if err := s.engine.Err(); err != nil {
		return nil, err
	}
	context, err := s.pml.NewContext()
	if err != nil {
		return nil, err
	}
	return s.notifier.Add(context), nil
}

// freeContext frees a context that has no communicator, if it is not nil. It takes the engine's lock.
func (s *Session) freeContext(state *revoke.State) {
	s.engine.Lock()
	defer s.engine.Unlock()
	if state != nil {
		state.Free()
	}
}

// newComm makes a communicator of a context whose members have told each other their ids. It takes
// the engine's lock.
func (s *Session) newComm(origin string, state *revoke.State, rank int, world []int, ids []uint32) *Comm {
	context := state.Context
	c := &Comm{session: s, engine: s.engine, context: context, state: state, rank: rank, world: world}
	c.label, c.unwrapped, c.origin, c.firstID, c.blameHandle = context.ID()+1, context, origin, ids[0], s.blame
	s.engine.Lock()
	if s.engine.Err() == nil {
		context.Bind(rank, world, ids)
		c.maxTag = s.pml.Limits().MaxTag
	}
	s.engine.Unlock()
	c.queue = s.collectives.NewQueue(state, rank, world)
	c.instrument()
	c.shortcut, _ = c.context.(pml.Shortcut)
	s.engine.Lock()
	defer s.engine.Unlock()
	s.comms[c.label] = c // The watchdog may look at it from now on.
	state.OnRevoke, c.sendResult = c.onRevoke, state.SendResult
	state.Bind(rank, world, ids, c.queue)
	return c
}

// onRevoke sends all later calls through the checks that fail them. It needs the engine's lock.
func (c *Comm) onRevoke() {
	c.revoked, c.shortcut = c.state.Err(), nil
	if c.session.comms[c.label] == c {
		delete(c.session.comms, c.label)
	}
}

// instrument puts the aids to debugging that are on in the way of c's calls.
func (c *Comm) instrument() {
	recorder := c.session.recorder
	if recorder != nil { // It comes first, as a monitor that fails keeps later ones from starting.
		c.queue.AddMonitor(recorder.Monitor())
	}
	if c.audit = c.session.audit; c.audit != nil {
		c.context = c.audit.messages.Wrap(c.context, c.world)
		c.queue.AddMonitor(check.Collectives{})
	}
	if recorder != nil { // It is outermost, to see the sizes that the user gave.
		c.context = recorder.Wrap(c.context, c.serial(), c.world)
	}
}

// release frees the queue and the context. It takes the engine's lock.
func (c *Comm) release() {
	c.engine.Lock()
	if c.session.comms[c.label] == c {
		delete(c.session.comms, c.label)
	}
	c.engine.Unlock()
	c.queue.Free()
}

// orNull lets a nil or zero Comm act as one that has been freed, so that calls on it fail as others do.
func (c *Comm) orNull() *Comm {
	if c != nil && c.engine != nil {
		return c
	}
	return nullComm()
}

var errNullComm = fmt.Errorf("%w: the communicator is nil, as Split and CreateCart return on ranks that they leave out", ErrArg)

func nullComm() *Comm {
	engine := job.NewDriver(job.Alone)
	engine.Stop(errNullComm)
	return &Comm{session: &Session{engine: engine}, engine: engine, rank: Undefined}
}

// Rank returns this rank's number in the communicator, from 0.
func (c *Comm) Rank() int { return c.orNull().rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.orNull().world) }

// MaxTag returns the largest tag, which is at least 1<<23 - 1.
func (c *Comm) MaxTag() int { return c.orNull().maxTag }

// Abort ends the whole job and does not return. The launcher's exit status is code modulo 256, or 1
// if that is 0.
func (c *Comm) Abort(code int) {
	if c = c.orNull(); c.session.conn == nil {
		c.session.abort(c.session.callError("Abort", errNullComm))
	}
	c.session.conn.Abort(code, "")
}
