package core

import (
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/check"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// These stand for a rank or a tag. They are far from 0, so that a slip such as rank-1 on rank 0 is ErrRank.
const (
	AnySource = pml.AnySource - iota
	AnyTag
	ProcNull
	Undefined
)

// A Comm is a communicator: two groups, and a context in which their messages match. A nil or zero Comm
// acts as one that has been freed.
type Comm struct {
	session  *Session
	engine   *job.Driver
	context  pml.Context
	shortcut pml.Shortcut // It is the context again, or nil if that is none or c is freed or revoked.
	peeker   pml.Peeker   // It is the context again, or nil.
	queue    *coll.Queue
	state    *revoke.State

	local  Group // This rank belongs to it, and its collectives run among these ranks.
	remote Group // The peers of messages are ranks of it. It is the same as local.
	rank   int   // It is this rank's place in local.

	maxTag  int
	revoked error  // The engine's lock guards it.
	freed   bool   // The engine's lock guards it.
	label   uint32 // It names the communicator in job.Call.Context.

	unwrapped pml.Context // It is the PML's own context, which context may wrap.
	audit     *audit      // It is the session's.
	origin    string      // This call made the communicator.
	id        commID

	sendResult func(error) error // It is state.SendResult, bound once so that a send allocates nothing.
}

// A commID is the same on all members: the process of rank 0, and the id of its context.
type commID struct{ First, Context uint32 }

func (id commID) String() string { return fmt.Sprintf("%d.%d", id.First, id.Context) }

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
func (s *Session) newComm(origin string, state *revoke.State, group Group, rank int, ids []uint32) *Comm {
	context, world := state.Context, group.processes
	c := &Comm{session: s, engine: s.engine, context: context, state: state, local: group, remote: group, rank: rank}
	c.label, c.unwrapped, c.origin, c.id = context.ID()+1, context, origin, commID{uint32(world[0]), ids[0]}
	s.engine.Lock()
	if s.engine.Err() == nil {
		context.Bind(rank, world, ids)
		c.maxTag = s.pml.Limits().MaxTag
	}
	s.engine.Unlock()
	c.queue = s.collectives.NewQueue(state, rank, world)
	c.instrument()
	c.shortcut, _ = c.context.(pml.Shortcut)
	c.peeker, _ = c.context.(pml.Peeker)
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
		c.queue.AddMonitor(recorder.Monitor)
	}
	if c.audit = c.session.audit; c.audit != nil {
		c.context = c.audit.messages.Wrap(c.context, c.remote.processes)
		c.queue.AddMonitor(check.Collectives)
	}
	if recorder != nil { // It is outermost, to see the sizes that the user gave.
		c.context = recorder.Wrap(c.context, c.id.String(), c.remote.processes)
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
	return nullComm
}

// ErrNullComm is the cause of every error on a nil or zero Comm.
var ErrNullComm = fmt.Errorf("%w: the communicator is nil, as Split, Create and CreateCart return on ranks that they leave out", ErrArg)

// nullComm belongs to no job, and its engine has stopped.
var nullComm = func() *Comm {
	s := newSession(nil)
	s.engine = job.NewDriver(job.Alone)
	s.engine.Stop(ErrNullComm)
	return &Comm{session: s, engine: s.engine, rank: Undefined}
}()

// Rank returns this rank's number in the communicator, from 0.
func (c *Comm) Rank() int { return c.orNull().rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.orNull().local.size() }

// MaxTag returns the largest tag.
func (c *Comm) MaxTag() int { return c.orNull().maxTag }

// Abort ends the whole job and does not return.
func (c *Comm) Abort(code int) {
	if c = c.orNull(); c.session.conn == nil {
		c.session.abort(c.session.callError("Abort", ErrNullComm))
	}
	c.session.conn.Abort(code, "")
}

// Translate returns the rank in to of one of c's ranks, or Undefined. ProcNull stays as it is.
func (c *Comm) Translate(rank int, to *Comm) int {
	if rank == ProcNull {
		return ProcNull
	}
	return c.orNull().local.translate(rank, &to.orNull().local)
}

// Free ends this rank's use of the communicator, without waiting for the others.
func (c *Comm) Free() error {
	if c == nil || c.queue == nil {
		return nil
	}
	c.engine.Lock()
	err := c.engine.Err()
	if c == c.session.world {
		err = fmt.Errorf("%w: the world lasts until Finalize", ErrArg)
	} else if c.freed {
		err = errFreed
	}
	if err == nil {
		c.freed, c.shortcut = true, nil
	}
	c.engine.Unlock()
	if err == nil {
		c.release()
	}
	return c.session.callError("Free", err)
}
