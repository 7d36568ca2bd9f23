package mpi

import (
	"errors"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/revoke"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
)

// These are the classes of error, for errors.Is.
var (
	// ErrArg is a bad argument that no other class covers.
	ErrArg = core.ErrArg
	// ErrRank is a peer or a root that is not in the communicator.
	ErrRank = core.ErrRank
	// ErrTag is a tag outside 0 to MaxTag.
	ErrTag = core.ErrTag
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

// An Error says which call failed where. Every error that this package returns is an *Error, or joins several:
//
//	mpi: rank 1: Recv from 0, tag 7: message truncated: 800 bytes for a buffer of 80
//
// [errors.Is] finds its class, such as [ErrTruncated], and [errors.As] gives these fields and methods:
//
//	type Error struct {
//		Call string // It is a name such as "Recv".
//		Rank int    // It is the caller's rank in the world, or Undefined if that is not known, as on a nil Comm.
//		Peer int    // It is the call's peer, as the caller gave it, or Undefined if the call has none.
//		Err  error  // It is the cause.
//	}
//
//	func (e *Error) Error() string // It gives the rank, the call with its peer and tag, the cause and any way out.
//	func (e *Error) Unwrap() error // It returns Err.
type Error = core.Error

// advice is this package's core.Advice.
func advice(cause error) string {
	switch {
	case !errors.Is(cause, ErrTruncated):
		return ""
	case errors.Is(cause, ErrMismatch):
		return "; every rank must size its buffer before the call"
	}
	return "; make dst longer (its len counts, not its cap), or use RecvAppend"
}
