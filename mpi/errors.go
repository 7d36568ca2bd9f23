package mpi

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/op"
)

// These are the classes of error, for errors.Is.
var (
	// ErrArg is a bad argument that no other class covers.
	ErrArg = errors.New("invalid argument")
	// ErrRank is a peer or a root that is not in the communicator.
	ErrRank = errors.New("invalid rank")
	// ErrTag is a tag outside 0 to MaxTag.
	ErrTag = errors.New("invalid tag")
	// ErrBuffer is a bad type or view, or buffers of the wrong size.
	ErrBuffer = datatype.ErrInvalid
	// ErrOp is an operation that does not apply to the buffer's elements.
	ErrOp = op.ErrInvalid
	// ErrTruncated is a message longer than its buffer. The buffer's content is undefined, and the
	// communicator stays usable.
	ErrTruncated = job.ErrTruncated
	// ErrCanceled is the result of a receive that Cancel withdrew.
	ErrCanceled = job.ErrCanceled
	// ErrMismatch means that ranks disagree, about a collective or a parameter. With mpi_check it also
	// covers the element types of a message, and what is left undone at Finalize.
	ErrMismatch = job.ErrMismatch
	// ErrRevoked means that a rank has left a collective half done, as when its Op panics. All calls on
	// that communicator but Free fail from then on, and name the first cause. Others are not affected.
	ErrRevoked = revoke.ErrRevoked
	// ErrPeerLost means that a rank has died or cannot be reached, and the job is over. It also ends a
	// wait that only a rank which has called Finalize could have met; the job then goes on.
	ErrPeerLost = job.ErrPeerLost
	// ErrClosed is a use after Free or Finalize.
	ErrClosed = job.ErrClosed
)

var errorsAreFatal = mca.Bool("mpi_errors_are_fatal", false, "abort the job on any error, instead of returning it").Level(2)

// An Error says which call failed where: "mpi: rank 1: Recv from 0, tag 7: message truncated:
// 800 bytes for a buffer of 80". errors.Is finds its class.
type Error struct {
	Call string // It is a name such as "Recv".
	Rank int    // It is the rank in the world, or Undefined if the call has not got as far as to know.
	Peer int    // It is a rank in the communicator, or Undefined.
	Err  error  // It is the cause.

	route string // It gives the peer and the tag in words.
}

// Error returns the rank, the call with its peer and tag, and the cause.
func (e *Error) Error() string {
	if e.Rank == Undefined {
		return "mpi: " + e.withoutRank()
	}
	return fmt.Sprintf("mpi: rank %d: %s", e.Rank, e.withoutRank())
}

func (e *Error) withoutRank() string {
	return fmt.Sprintf("%s%s: %v%s", e.Call, e.route, e.Err, advice(e.Err))
}

// advice adds the way out to the errors of components, which do not know the user's calls.
func advice(cause error) string {
	_, nested := errors.AsType[*Error](cause)
	switch {
	case nested || !errors.Is(cause, ErrTruncated):
		return ""
	case errors.Is(cause, ErrMismatch):
		return "; every rank must size its buffer before the call"
	}
	return "; make dst longer (its len counts, not its cap), or use RecvAppend"
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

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

// report adds the rank to an error, and aborts the job if errors are fatal.
func (s *Session) report(err *Error) error {
	if s.env == nil {
		return err
	}
	err.Rank = s.env.Rank()
	requested := errors.Is(err, ErrCanceled) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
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
