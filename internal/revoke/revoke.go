// Package revoke keeps the failures whose scope is one communicator, and tells them to its other ranks.
//
// A communicator is revoked when a rank leaves one of its collectives half done. From then on its calls
// fail with the first cause. Its matching context is freed, which drops what it is sent, so that no sender
// waits for it. A sender cannot tell a drop from a receive, so that is put off until all ranks have
// acknowledged the revocation, or until the grace period ends.
//
// Collectives are numbered from 1, alike on all ranks. A rank sends two kinds of notice about one:
//
//   - A revocation says that the rank has left it half done. The rank has done its part in all earlier
//     ones, so each other rank goes on until it reaches that collective, or until the grace period ends.
//   - A mismatch says that the rank has seen ranks disagree, and is running it to its end. Ranks that
//     disagree may expect different messages, so one that has not finished it when the grace period
//     ends revokes the communicator.
//
// All functions need the engine's lock, unless they say otherwise.
package revoke

import (
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// ErrRevoked is the class of the errors of a revoked communicator.
var ErrRevoked = errors.New("the communicator has been revoked")

// Now stands for the number of a collective, in a revocation that is to take effect at once on all ranks.
const Now = 0

// Progress says how far a rank is in a communicator's collectives.
type Progress interface {
	// Counts returns how many of them it has called, and how many of those have ended.
	Counts() (called, ended uint64)
}

// A State holds a communicator's matching context, and says whether it may still be used.
type State struct {
	Context pml.Context
	// OnRevoke, if set, is called once the communicator is revoked on this rank.
	OnRevoke func()

	notifier *Notifier
	rank     int
	world    []int
	ids      []uint32
	progress Progress // It is nil until Bind.
	early    []notice // These came before Bind.

	err        error
	freed      bool
	mismatch   *notice     // This is the first notice about the latest collective that had a mismatch.
	pending    *notice     // This is the revocation with the lowest number.
	hasPending atomic.Bool // It spares a collective the lock.

	suspects map[suspect]bool // Suspect has already asked these ranks about these collectives.
	unacked  int              // This many acknowledgements of this rank's revocations are yet to come.
	mayDrop  bool             // No rank will take a dropped message for one that was received.
}

// Bind names the members, as [pml.Context] has been told them.
func (s *State) Bind(rank int, world []int, ids []uint32, progress Progress) {
	s.rank, s.world, s.ids, s.progress = rank, world, ids, progress
	for _, n := range s.early {
		s.handle(n)
	}
	s.early = nil
}

// Err returns why the communicator has been revoked, or nil.
func (s *State) Err() error { return s.err }

// Freed reports whether the context may be given no more work.
func (s *State) Freed() bool { return s.freed }

// Free frees the context, unless that has been done. After a revocation it may do so later.
func (s *State) Free() {
	s.freed = true
	if s.pending == nil || s.mayDrop {
		s.freeContext()
	}
}

func (s *State) allowDrop() {
	if s.mayDrop = true; s.freed {
		s.freeContext()
	}
}

func (s *State) freeContext() {
	if s.notifier.states[s.Context.ID()] != s {
		return
	}
	delete(s.notifier.states, s.Context.ID())
	if s.notifier.engine.Err() == nil {
		s.Context.Free()
	}
}

// Admit returns why a collective whose turn has come must not start, or nil. It takes the lock itself.
//
// The caller has counted the collective before it looks for a revocation, and handle stores that before it
// looks at the counts. So at least one of them sees the other.
func (s *State) Admit(number uint64) error {
	if !s.hasPending.Load() {
		return nil
	}
	return s.admitLate(number)
}

func (s *State) admitLate(number uint64) error {
	s.notifier.engine.Lock()
	defer s.notifier.engine.Unlock()
	if number >= s.pending.Number {
		s.takeEffect()
	}
	return s.err
}

// Revoke fails the communicator on all its ranks, as this one leaves a collective half done.
func (s *State) Revoke(number uint64, call string, cause error) {
	s.revoke(s.newNotice(number, call, cause))
}

func (s *State) revoke(n notice) {
	if s.freed {
		return
	}
	if n.Kind = revocation; s.setPending(n) {
		s.notifier.broadcast(s, n)
		s.countUnacked(len(s.ids) - 1)
	}
	s.takeEffect()
}

func (s *State) countUnacked(change int) {
	if s.unacked += change; s.unacked == 0 {
		s.notifier.broadcast(s, notice{Kind: allAcked})
		s.allowDrop()
	}
}

// NoteMismatch tells all ranks that this one goes on with a collective in which it has met an error.
func (s *State) NoteMismatch(number uint64, call string, cause error) {
	if s.Mismatch(number) != nil || s.freed {
		return
	}
	n := s.newNotice(number, call, cause)
	s.notifier.broadcast(s, n)
	s.handle(n)
}

// sequences is the number of collectives after which their tags match again.
const sequences = 1 << 8

// Suspect is NoteMismatch for an unreceived message from a rank, which matches a collective and does not fit
// it. The message may belong to a later collective whose tag matches too, which only its sender can
// tell. So Suspect leaves it to that rank, and asks once for each collective.
func (s *State) Suspect(rank int, number uint64, call string, cause error) {
	if key := (suspect{rank, number}); !s.suspects[key] {
		maps.DeleteFunc(s.suspects, func(old suspect, _ bool) bool { return old.number+1 < number })
		if s.suspects == nil {
			s.suspects = map[suspect]bool{}
		}
		s.suspects[key] = true
		n := s.newNotice(number, call, cause)
		n.Kind, n.Context = suspicion, s.ids[rank]
		s.notifier.send(s.world[rank], n)
		s.notifier.engine.Wake()
	}
}

type suspect struct {
	rank   int
	number uint64
}

// Mismatch returns the first error that a rank is known to have met in a collective, or nil.
func (s *State) Mismatch(number uint64) error {
	s.notifier.Poll() // A notice is sent just before the messages that pass the error on.
	if s.mismatch == nil || s.mismatch.Number != number {
		return nil
	}
	return s.mismatch
}

func (s *State) newNotice(number uint64, call string, cause error) notice {
	n := notice{Number: number, IsMismatch: errors.Is(cause, job.ErrMismatch), IsPeerLost: errors.Is(cause, job.ErrPeerLost)}
	copy(n.Text[:], fmt.Sprintf("%s has failed on rank %d: %v", call, s.rank, cause))
	return n
}

func (s *State) handle(n notice) {
	switch {
	case s.progress == nil:
		s.early = append(s.early, n)
	case n.Kind == ack:
		s.countUnacked(-1)
	case n.Kind == allAcked:
		s.allowDrop()
	case s.freed:
	case n.Kind == suspicion:
		if called, _ := s.progress.Counts(); called < n.Number+sequences {
			n.Kind = mismatch
			s.notifier.broadcast(s, n)
			s.handle(n)
		}
	case n.Kind == mismatch:
		if s.mismatch == nil || s.mismatch.Number < n.Number {
			s.mismatch = &n
		}
		s.afterGrace(func() {
			if _, ended := s.progress.Counts(); ended < n.Number {
				s.revoke(n)
			}
		})
	case s.setPending(n):
		if called, ended := s.progress.Counts(); called >= n.Number && ended+1 >= n.Number {
			s.takeEffect()
		} else { // This rank may be waiting for a message that was to follow the collective.
			s.afterGrace(s.takeEffect)
		}
	}
}

// setPending reports whether a revocation is the earliest that this rank knows.
func (s *State) setPending(n notice) bool {
	if s.pending != nil && s.pending.Number <= n.Number {
		return false
	}
	if s.pending == nil {
		s.afterGrace(s.allowDrop)
	}
	s.pending = &n
	s.hasPending.Store(true)
	return true
}

func (s *State) afterGrace(f func()) {
	engine := s.notifier.engine
	time.AfterFunc(s.notifier.grace, func() {
		engine.Lock()
		defer engine.Unlock()
		f()
	})
}

// takeEffect revokes the communicator on this rank, and ends the waits that are under way on it.
func (s *State) takeEffect() {
	engine := s.notifier.engine
	if s.freed || engine.Err() != nil {
		return
	}
	s.err = revoked(s.pending)
	if s.OnRevoke != nil {
		s.OnRevoke()
	}
	for _, r := range engine.AwaitedRequests() {
		if r.Call.Context == s.Context.ID()+1 {
			s.Withdraw(r)
		}
	}
	s.Free()
	engine.Wake() // A job.Condition may be watching Err.
}

func revoked(cause *notice) error { return fmt.Errorf("%w: %w", ErrRevoked, cause) }

// SendResult is for [job.Request.Then]. A send also completes when a rank that has revoked the
// communicator drops it, which must not pass for success.
func (s *State) SendResult(err error) error {
	if s.pending != nil {
		return revoked(s.pending)
	}
	return err
}

// Withdraw fails a receive that nothing has matched, if the communicator is revoked. Any other request
// completes by itself, and has its buffer until then. A revocation withdraws only the receives that
// are awaited, so a wait that begins later must call Withdraw first.
func (s *State) Withdraw(r *job.Request) {
	if s.err != nil && !r.Completed() && r.Call.Direction == job.FromPeer && s.notifier.engine.Err() == nil && s.Context.Cancel(r) {
		r.Complete(s.err) // This replaces job.ErrCanceled before anybody has seen it.
	}
}
