package mpi

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
)

// A Session is one rank's membership of a job, from Init to Finalize.
type Session core.Session

// An Option changes how a rank joins its job.
type Option = core.Option

// WithParam sets an MCA parameter, above files and below the environment and the command line.
func WithParam(name, value string) Option { return core.WithParam(name, value) }

// Main joins the job, runs body and leaves the job. If joining or body fails, it prints the error
// with the rank and aborts the job with status 1. ctx ends when the job fails.
//
// A program started without a launcher is a job of one rank.
func Main(body func(ctx context.Context, world *Comm) error, opts ...Option) {
	core.Main(advice, opts, func(ctx context.Context, world *core.Comm) error {
		if body == nil {
			return world.CallError("Main", fmt.Errorf("%w: body is nil", ErrArg))
		}
		return body(ctx, (*Comm)(world))
	})
}

// Init joins the job. It and Finalize are Main's two halves, for programs that own their main loop.
func Init(opts ...Option) (*Session, error) {
	s, err := core.Init(advice, opts)
	return (*Session)(s), err
}

// World returns the communicator of all the job's ranks.
func (s *Session) World() *Comm { return (*Comm)((*core.Session)(s).World()) }

// Finalize leaves the job, when all ranks have called it. Operations that are unfinished then fail
// with ErrClosed, and no goroutine or descriptor of the Session remains. With mpi_check, they and
// any messages that were never received are listed in an ErrMismatch.
//
// It is safe under defer. Rather than hide a panic, or wait in a deadlock, it fails the job and returns.
func (s *Session) Finalize() error { return (*core.Session)(s).Finalize() }
