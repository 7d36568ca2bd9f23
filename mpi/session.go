package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/blame"
	"github.com/starling-mpi/starling/internal/boot"
	"github.com/starling-mpi/starling/internal/check"
	"github.com/starling-mpi/starling/internal/session"
	"github.com/starling-mpi/starling/internal/trace"
	"github.com/starling-mpi/starling/internal/window"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// A Session is one rank's membership of a job, from Init to Finalize.
type Session struct {
	conn   boot.Conn
	params *mca.Params
	env    *session.Env
	engine *job.Engine

	pml         pml.Module
	collectives *coll.Selector
	windows     *window.Manager

	world     *Comm
	farewell  *Comm            // the world again, for Finalize alone
	comms     map[uint32]*Comm // those not freed, by label; guarded by the engine's lock
	blame     blame.Handle
	finalized atomic.Bool
	staging   sync.Pool // of *[]byte, for Sendrecv
	probes    sync.Pool // of *probe

	audit      *audit          // nil without mpi_check
	recorder   *trace.Recorder // nil without mpi_trace
	leftUndone error           // what Finalize returns, once it has left the job in good order
}

// An Option changes how a rank joins its job.
type Option interface{ option() }

type paramOption mca.Setting

func (paramOption) option() {}

// Setting lets package mpitest read its own parameters.
func (o paramOption) Setting() mca.Setting { return mca.Setting(o) }

// WithParam sets an MCA parameter, above files and below the environment and the command line.
func WithParam(name, value string) Option { return paramOption{Name: name, Value: value} }

// A seater is the Option by which package mpitest takes the launcher's place.
type seater interface{ Seat() session.Seat }

// Main joins the job, runs body and leaves the job. If joining or body fails, it prints the error
// with the rank and aborts the job with status 1. ctx ends when the job fails.
//
// A program started without a launcher is a job of one rank.
func Main(body func(ctx context.Context, world *Comm) error, opts ...Option) {
	s := new(Session)
	if err := s.join(opts); err != nil {
		s.abort(&Error{Call: "Init", Rank: Undefined, Peer: Undefined, Err: err})
	}
	if body == nil {
		s.abort(s.callError("Main", fmt.Errorf("%w: body is nil", ErrArg)))
	}
	if err := body(s.engine.Context(), s.world); err != nil {
		s.abort(err)
	}
	if err := s.leave(); err != nil {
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
	why := err.Error()
	if e, ok := err.(*Error); ok { //nolint:errorlint // a wrapper's words must stay
		why = e.withoutRank()
	}
	s.conn.Abort(1, why)
}

// Init joins the job. It and Finalize are Main's two halves, for programs that own their main loop.
func Init(opts ...Option) (*Session, error) {
	s := new(Session)
	if err := s.join(opts); err != nil {
		err = s.callError("Init", err)
		_ = s.close(false) // which can only repeat err
		return nil, err
	}
	return s, nil
}

// World returns the communicator of all the job's ranks.
func (s *Session) World() *Comm { return s.world }

// Finalize leaves the job, when all ranks have called it. Operations that are unfinished then fail
// with ErrClosed, and no goroutine or descriptor of the Session remains. With mpi_check, they and
// any messages that were never received are listed in an ErrMismatch.
func (s *Session) Finalize() error {
	if s == nil {
		return nil
	}
	if s.finalized.Swap(true) {
		return s.callError("Finalize", ErrClosed)
	}
	err := s.callError("Finalize", s.leave())
	if late := errors.Join(s.close(err == nil), s.leftUndone); err == nil && late != nil {
		return s.lateError(late)
	}
	return err
}

// lateError is callError for a rank that has left the job, and so cannot abort it.
func (s *Session) lateError(err error) error {
	return &Error{Call: "Finalize", Rank: s.env.Rank(), Peer: Undefined, Err: err}
}

func (s *Session) join(opts []Option) (err error) {
	var seat session.Seat
	sources := mca.Sources{Environ: os.Environ()}
	for _, o := range opts {
		switch o := o.(type) {
		case paramOption:
			sources.Program = append(sources.Program, mca.Setting(o))
		case seater:
			seat = o.Seat()
		}
	}
	// Even with bad parameters, connect: the launcher then shows the error once, not once a rank.
	params, paramsErr := mca.Load(sources)
	if seat.Conn == nil {
		seat.Conn, err = boot.Connect(sources.Environ, params)
	}
	if err == nil {
		s.conn = seat.Conn
	}
	if err := errors.Join(paramsErr, err); err != nil {
		return err
	}

	s.params = params.WithLogPrefix(fmt.Sprintf("[rank %d] ", s.conn.Rank()))
	for _, warning := range params.Warnings() {
		s.conn.Notice(warning)
	}
	if s.conn.Rank() == 0 {
		fmt.Fprint(os.Stderr, params.Report())
	}
	if s.env, err = session.Join(seat, s.params); err != nil {
		return err
	}
	s.engine, s.comms, s.blame = s.env.Engine(), map[uint32]*Comm{}, blame.New(s.callError)
	if s.recorder, err = trace.Open(s.env, s.params); err != nil {
		return err
	}
	if check.Enabled.In(s.params) {
		s.audit = &audit{messages: check.NewMessages(s.env.Size())}
	}
	if err := s.openComponents(); err != nil {
		return err
	}
	return s.startComponents()
}

// openComponents returns when all ranks have opened theirs, and agree on what they must.
func (s *Session) openComponents() error {
	layer, err := mca.OpenBest(pml.Framework, s.params, func(c pml.Component) (pml.Module, error) { return c.Open(s.env, s.params) })
	if err != nil {
		return err
	}
	s.pml = layer.Module
	if s.collectives, err = coll.Open(s.env, s.params); err != nil {
		return err
	}
	if s.windows, err = window.Open(s.env, s.params, layer.Name); err != nil {
		return err
	}
	chosen := []mca.Setting{{Name: "pml", Value: layer.Name}, {Name: "osc in use", Value: s.windows.Component()}}
	return s.env.Exchange(append(chosen, s.params.Agreed()...))
}

func (s *Session) startComponents() (err error) {
	if err := s.pml.Start(); err != nil {
		return err
	}
	if err := s.collectives.Start(); err != nil {
		return err
	}
	if s.world, err = s.newWorld(); err != nil {
		return err
	}
	if s.farewell, err = s.newWorld(); err != nil {
		return err
	}
	if err := s.windows.Start(s.pml); err != nil {
		return err
	}
	// Init then fails on all ranks or on none, even if the quickest aborts as its first act.
	if err := s.env.Fence(); err != nil {
		return err
	}
	s.engine.Start()
	s.conn.Describe(s.describe)
	return nil
}

// newWorld makes a communicator without an exchange of ids, which are the same on all ranks so far.
func (s *Session) newWorld() (*Comm, error) {
	context, err := s.newContext()
	if err != nil {
		return nil, err
	}
	world := make([]int, s.env.Size())
	for rank := range world {
		world[rank] = rank
	}
	return s.newComm("Init", context, s.env.Rank(), world, slices.Repeat([]uint32{context.ID()}, len(world))), nil
}

// leave returns when no rank needs this one any more.
func (s *Session) leave() error {
	if err := s.windows.Quiesce(); err != nil {
		return err
	}
	// The launcher's barrier would do for this too, but it holds up the look-up of a peer's address,
	// which a rank that is still at work may need of this one.
	if err := s.farewell.queue.Run(&coll.Call{Kind: coll.Barrier, Name: "Finalize"}); err != nil {
		return err
	}
	if err := s.takeStock(); err != nil {
		return err
	}
	if err := s.writeTrace(); err != nil {
		return err
	}
	if err := s.windows.Drain(s.drain); err != nil {
		return err
	}
	if drainer, ok := s.pml.(pml.Drainer); ok {
		if err := s.drain(drainer.Drain); err != nil {
			return err
		}
	}
	return s.env.Leave()
}

func (s *Session) writeTrace() error {
	if s.recorder == nil {
		return nil
	}
	return s.farewell.queue.Do("Finalize", func(world *coll.Comm) error {
		s.leftUndone = errors.Join(s.leftUndone, s.recorder.Write(world, os.Stderr))
		return world.Err()
	})
}

func (s *Session) drain(start func(*job.Request)) error {
	s.engine.Lock()
	defer s.engine.Unlock()
	if err := s.engine.Err(); err != nil {
		return err
	}
	r := s.engine.NewRequest()
	r.Call = job.Call{Name: "Finalize"}
	start(r)
	_, err := s.engine.Wait(r)
	return err
}

// close frees as much as join has made.
func (s *Session) close(finalized bool) error {
	var errs []error
	if s.recorder != nil {
		defer s.recorder.Close()
	}
	if s.env != nil {
		s.env.Stop()
		if s.collectives != nil {
			s.collectives.Close()
		}
		if s.pml != nil {
			errs = append(errs, s.pml.Close())
		}
		if s.windows != nil {
			errs = append(errs, s.windows.Close())
		}
		errs = append(errs, s.env.Close())
	}
	if s.conn != nil {
		errs = append(errs, s.conn.Close(finalized))
	}
	return errors.Join(errs...)
}
