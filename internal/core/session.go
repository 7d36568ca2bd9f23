package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/debug/trace"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// A Session is one rank's membership of a job, from Init to Finalize.
type Session struct {
	advice Advice
	conn   bootstrap.Conn
	params *mca.Params
	env    *jobenv.Env
	engine *job.Driver

	pml         pml.Module
	collectives *coll.Set
	notifier    *revoke.Notifier
	windows     *windowSet

	world        *Comm
	finalizeComm *Comm            // It is the world again, for Finalize and the watchdogs.
	comms        map[uint32]*Comm // It holds those not freed, by label. The engine's lock guards it.
	finalized    atomic.Bool
	watchdog     *watchdog    // It is nil until Init has succeeded.
	staging      sync.Pool    // It holds *[]byte, for Sendrecv.
	probes       sync.Pool    // It holds *probe.
	probed       *job.Request // It takes the Status of a probe that has no use for it. The engine's lock guards it.

	announcements announcements

	audit      *audit          // It is nil without mpi_check.
	recorder   *trace.Recorder // It is nil without mpi_trace.
	leftUndone error           // Finalize returns it, once it has left the job in good order.
}

func newSession(advice Advice) *Session {
	s := &Session{advice: advice, comms: map[uint32]*Comm{}}
	s.staging.New = func() any { return new([]byte) }
	s.probes.New = func() any { return new(probe) }
	return s
}

// Main joins the job, runs body and leaves the job. If any of that fails, it aborts the job. ctx ends when
// the job fails.
func Main(advice Advice, opts []Option, body func(ctx context.Context, world *Comm) error) {
	s := newSession(advice)
	if err := s.joinAsLibrary(opts); err != nil {
		s.abort(&Error{Call: "Init", Rank: Undefined, Peer: Undefined, Err: err})
	}
	if err := body(s.engine.Context(), s.world); err != nil {
		s.abort(err)
	}
	if err := s.leave(hang.NoPanic); err != nil {
		s.abort(s.callError("Finalize", err))
	}
	if err := errors.Join(s.close(true), s.leftUndone); err != nil {
		s.conn = nil
		s.abort(s.lateError(err))
	}
}

// abort ends the job for an error. The launcher adds the rank, and folds equal texts into one.
func (s *Session) abort(err error) {
	if s.conn == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if errors.Is(err, errGaveUp) { // Another rank may have the real cause.
		s.conn.Lost(bootstrap.NoRank, err)
	}
	why := err.Error()
	if e, ok := err.(*Error); ok { //nolint:errorlint // a wrapper's words must stay
		why = e.withoutRank()
	}
	s.conn.Abort(1, why)
}

// Init joins the job.
func Init(advice Advice, opts []Option) (*Session, error) {
	s := newSession(advice)
	if err := s.joinAsLibrary(opts); err != nil {
		err = s.callError("Init", err)
		_ = s.close(false) // Its error can only repeat err.
		return nil, err
	}
	return s, nil
}

// World returns the communicator of all the job's ranks, or nil for a nil or zero Session.
func (s *Session) World() *Comm {
	if s == nil {
		return nil
	}
	return s.world
}

// Finalize leaves the job, when all ranks have called it. Rather than hide a panic, or wait in a deadlock,
// it fails the job and returns.
func (s *Session) Finalize() error {
	if s.World() == nil {
		return nil
	}
	if s.finalized.Swap(true) {
		return s.callError("Finalize", job.ErrClosed)
	}
	state, grace := hang.Panicking(), panicGrace
	if state == hang.Unrecovered {
		grace = shortPanicGrace
	}
	end := s.watchdog.release("Finalize", state, grace)
	err := s.leave(state)
	end()
	err = s.callError("Finalize", err)
	if late := errors.Join(s.close(err == nil), s.leftUndone); err == nil && late != nil {
		return s.lateError(late)
	}
	return err
}

// lateError is callError for a rank that has left the job, and so cannot abort it.
func (s *Session) lateError(err error) error {
	return &Error{Call: "Finalize", Rank: s.env.Rank(), Peer: Undefined, Err: err}
}
