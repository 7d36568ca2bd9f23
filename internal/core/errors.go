package core

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
)

// These classes of error arise only here. Packages job, datatype, op and revoke have the others.
var (
	ErrArg  = errors.New("invalid argument")
	ErrRank = errors.New("invalid rank")
	ErrTag  = errors.New("invalid tag")
)

var errorsAreFatal = mca.Bool("mpi_errors_are_fatal", false, "abort the job on any error, instead of returning it").Level(2)

// An Error is the final form of an error. It says which call failed where, and errors.Is finds its class.
// Package mpi repeats its fields and methods in the comment of its alias, for go doc.
type Error struct {
	Call string // It is a name such as "Recv".
	Rank int    // It is the rank in the world, or Undefined if the call has not got as far as to know.
	Peer int    // It is a rank in the communicator, or Undefined.
	Err  error  // It is the cause.

	route  string // It gives the peer and the tag in words.
	advice string
}

// Error returns the rank, the call with its peer and tag, and the cause.
func (e *Error) Error() string {
	if e.Rank == Undefined {
		return "mpi: " + e.withoutRank()
	}
	return fmt.Sprintf("mpi: rank %d: %s", e.Rank, e.withoutRank())
}

func (e *Error) withoutRank() string {
	return fmt.Sprintf("%s%s: %v%s", e.Call, e.route, e.Err, e.advice)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Advice returns a language's words for the way out of an error, or "". They follow the cause, which
// a component has worded without knowing the user's calls.
type Advice func(cause error) string

// CallError gives the error of a call on c that has no peer its final form. It returns nil for nil.
func (c *Comm) CallError(name string, cause error) error {
	return c.orNull().session.callError(name, cause)
}

// callError gives the error of a call that has no peer its final form. It returns nil for nil.
func (s *Session) callError(name string, err error) error {
	if err == nil {
		return nil
	}
	return s.newError(job.Call{Name: name}, err)
}

// newError gives an error its final form, unless it has that already. It may abort the job, so the
// caller must not hold the engine's lock.
func (s *Session) newError(call job.Call, cause error) error {
	if final, ok := cause.(*Error); ok { //nolint:errorlint // one that is wrapped is another call's
		return final
	}
	err := &Error{Call: call.Name, Rank: Undefined, Peer: Undefined, Err: cause, route: route(call)}
	if call.Direction != job.NoPeer {
		err.Peer = call.Peer
	}
	return s.report(err)
}

// report adds the rank and the advice to an error, and aborts the job if errors are fatal.
func (s *Session) report(err *Error) error {
	if s.env == nil {
		return err
	}
	err.Rank = s.env.Rank()
	if _, nested := errors.AsType[*Error](err.Err); !nested {
		err.advice = s.advice(err.Err)
	}
	requested := errors.Is(err, job.ErrCanceled) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	// A call that gave up has failed the job already, and must return to show why.
	if errorsAreFatal.In(s.params) && !requested && !errors.Is(err, errGaveUp) {
		s.conn.Abort(1, err.withoutRank())
	}
	return err
}

func route(call job.Call) string {
	switch call.Direction {
	case job.ToPeer:
		return fmt.Sprintf(" to %s, tag %s", constantName(call.Peer), constantName(call.Tag))
	case job.FromPeer:
		return fmt.Sprintf(" from %s, tag %s", constantName(call.Peer), constantName(call.Tag))
	}
	return ""
}

// constantName shows a rank or a tag.
func constantName(n int) string {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case ProcNull:
		return "ProcNull"
	case Undefined:
		return "Undefined"
	}
	return strconv.Itoa(n)
}
