package shmem

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

var (
	errClosed = fmt.Errorf("%w: the world has been closed", mpi.ErrClosed)
	errFreed  = fmt.Errorf("%w: the Sym has been freed", mpi.ErrClosed)
)

const (
	nilWorld = "the world is nil"
	nilTeam  = "the team is nil, as SplitStrided returns on PEs that it leaves out"
	nilMutex = "the Mutex does not come from NewMutex"
	zeroSym  = "the Sym does not come from Alloc"
)

// noJobError is the error of a call whose arguments lead to no job.
func noJobError(call, why string) error {
	return &mpi.Error{Call: call, Rank: mpi.Undefined, Peer: mpi.Undefined, Err: fmt.Errorf("%w: %s", mpi.ErrArg, why)}
}

// fail gives the error of a call its final form. It returns nil for nil.
func (d *domain) fail(call string, cause error) error {
	if cause == nil {
		return nil
	}
	return d.failOn(call, mpi.Undefined, cause)
}

// failOn is fail for a call that has a target.
func (d *domain) failOn(call string, pe int, cause error) error {
	if inner, ok := errors.AsType[*mpi.Error](cause); ok { // It names a call that the user never made.
		cause = inner.Err
	}
	if errors.Is(cause, mpi.ErrClosed) && d.open.Err() != nil {
		cause = errClosed
	}
	return d.window.CallError(call, pe, cause)
}

func badPE(pe, size int) error {
	return fmt.Errorf("%w: %d is not among the team's PEs, 0 to %d", mpi.ErrRank, pe, size-1)
}
