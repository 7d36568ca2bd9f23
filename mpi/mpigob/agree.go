package mpigob

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/mpi"
)

// A collective has three steps: begin, the transfer of the encodings, and end.

// begin fails on all ranks unless they are in the same call and none has failed to encode. It returns the
// size of each rank's data.
func begin(c *mpi.Comm, call string, root int, data []byte, encodeErr error) ([]int, error) {
	sizes := make([]int, c.Size())
	vote := agreement.Vote{Terms: "calls mpigob." + call, Failure: encodeErr, Value: mpi.Ptr(new(len(data))), Values: mpi.Slice(sizes)}
	if root != mpi.Undefined {
		vote.Terms += fmt.Sprint(" with root ", root)
	}
	return sizes, agree(c, call, vote)
}

// end returns the result, unless any rank has failed to decode.
func end[T any](c *mpi.Comm, call string, result T, decodeErr error) (zero T, _ error) {
	if err := agree(c, call, agreement.Vote{Failure: decodeErr}); err != nil {
		return zero, err
	}
	return result, nil
}

func agree(c *mpi.Comm, call string, vote agreement.Vote) error {
	err := (*core.Comm)(c).Agree("mpigob."+call, vote)
	if vote.Failure != nil {
		return failure(c, call, vote.Failure)
	}
	if failed, ok := errors.AsType[*agreement.Failed](err); ok {
		return failure(c, call, fmt.Errorf("rank %d has failed: %s", failed.Rank, failed.Text))
	}
	return (*core.Comm)(c).CallError("mpigob."+call, err)
}

// allocate returns room for encodings of these sizes.
func allocate(sizes []int) (parts [][]byte, buffers []mpi.Buffer) {
	for _, size := range sizes {
		part := make([]byte, size)
		parts, buffers = append(parts, part), append(buffers, mpi.Slice(part))
	}
	return parts, buffers
}
