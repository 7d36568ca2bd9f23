package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/core/blame"
	"github.com/starling-mpi/starling/internal/core/window"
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
	conn   bootstrap.Conn
	params *mca.Params
	env    *jobenv.Env
	engine *job.Driver

	pml         pml.Module
	collectives *coll.Set
	notifier    *revoke.Notifier
	windows     *window.Manager

	world        *Comm
	finalizeComm *Comm            // It is the world again, for Finalize and the watchdogs.
	comms        map[uint32]*Comm // It holds those not freed, by label. The engine's lock guards it.
	blame        blame.Handle
	finalized    atomic.Bool
	watchdog     *watchdog // It is nil until Init has succeeded.
	staging      sync.Pool // It holds *[]byte, for Sendrecv.
	probes       sync.Pool // It holds *probe.

	audit      *audit          // It is nil without mpi_check.
	recorder   *trace.Recorder // It is nil without mpi_trace.
	leftUndone error           // Finalize returns it, once it has left the job in good order.
}

// An Option changes how a rank joins its job.
type Option interface{ option() }

type paramOption mca.Setting

func (paramOption) option() {}

// Setting lets package mpitest read its own parameters.
func (o paramOption) Setting() mca.Setting { return mca.Setting(o) }

// WithParam sets an MCA parameter, above files and below the environment and the command line.
func WithParam(name, value string) Option { return paramOption{Name: name, Value: value} }

// A memberOption is the Option by which package mpitest takes the launcher's place.
type memberOption interface{ Member() jobenv.Member }

// Main joins the job, runs body and leaves the job. If joining or body fails, it prints the error
// with the rank and aborts the job with status 1. ctx ends when the job fails.
//
// A program started without a launcher is a job of one rank.
func Main(body func(ctx context.Context, world *Comm) error, opts ...Option) {
	s := new(Session)
	if err := s.joinAsLibrary(opts); err != nil {
		s.abort(&Error{Call: "Init", Rank: Undefined, Peer: Undefined, Err: err})
	}
	if body == nil {
		s.abort(s.callError("Main", fmt.Errorf("%w: body is nil", ErrArg)))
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

// Init joins the job. It and Finalize are Main's two halves, for programs that own their main loop.
func Init(opts ...Option) (*Session, error) {
	s := new(Session)
	if err := s.joinAsLibrary(opts); err != nil {
		err = s.callError("Init", err)
		_ = s.close(false) // Its error can only repeat err.
		return nil, err
	}
	return s, nil
}

// World returns the communicator of all the job's ranks.
func (s *Session) World() *Comm { return s.world }

// Finalize leaves the job, when all ranks have called it. Operations that are unfinished then fail
// with ErrClosed, and no goroutine or descriptor of the Session remains. With mpi_check, they and
// any messages that were never received are listed in an ErrMismatch.
//
// It is safe under defer. Rather than hide a panic, or wait in a deadlock, it fails the job and returns.
func (s *Session) Finalize() error {
	if s == nil {
		return nil
	}
	if s.finalized.Swap(true) {
		return s.callError("Finalize", ErrClosed)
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
