package mpigob

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/agreement"
	"github.com/starling-mpi/starling/mpi"
)

// A collective has three steps: begin, the transfer of the encodings, and end.

// Bcast returns the root's v on every rank. The root gets v itself.
func Bcast[T any](c *mpi.Comm, v T, root int) (zero T, err error) {
	var data []byte
	if c.Rank() == root {
		data, err = encode(v)
	}
	if err := begin(c, "Bcast", root, err); err != nil {
		return zero, err
	}
	if data, err = mpi.BcastSlice(c, data, root); err != nil {
		return zero, err
	}
	if c.Rank() != root {
		v, err = decode[T](data, root)
	}
	return end(c, "Bcast", v, err)
}

// Gather returns the v of every rank on the root, in order, and nil elsewhere.
func Gather[T any](c *mpi.Comm, v T, root int) ([]T, error) {
	data, err := encode(v)
	return collect[T](c, "Gather", root, err, func() ([][]byte, error) { return mpi.GatherSlices(c, data, root) })
}

// Allgather returns the v of every rank, in order.
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	data, err := encode(v)
	return collect[T](c, "Allgather", mpi.Undefined, err, func() ([][]byte, error) { return mpi.AllgatherSlices(c, data) })
}

// Alltoall sends vs[i] to rank i, and returns what each rank has sent to this one. vs has a value for each rank.
func Alltoall[T any](c *mpi.Comm, vs []T) ([]T, error) {
	parts, err := encodeAll(vs, c.Size())
	return collect[T](c, "Alltoall", mpi.Undefined, err, func() ([][]byte, error) { return mpi.AlltoallSlices(c, parts) })
}

// collect is a collective whose transfer gives an encoding from each rank.
func collect[T any](c *mpi.Comm, call string, root int, encodeErr error, transfer func() ([][]byte, error)) ([]T, error) {
	if err := begin(c, call, root, encodeErr); err != nil {
		return nil, err
	}
	parts, err := transfer()
	if err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return end(c, call, values, err)
}

// Scatter returns the root's vs[i] on rank i. Only the root uses vs, which has a value for each rank.
func Scatter[T any](c *mpi.Comm, vs []T, root int) (zero T, err error) {
	var parts [][]byte
	if c.Rank() == root {
		parts, err = encodeAll(vs, c.Size())
	}
	if err := begin(c, "Scatter", root, err); err != nil {
		return zero, err
	}
	data, err := mpi.ScatterSlices(c, parts, root)
	if err != nil {
		return zero, err
	}
	v, err := decode[T](data, root)
	return end(c, "Scatter", v, err)
}

// Allreduce merges the v of all ranks, and returns the result on each. merge must be associative; a comes from
// the lower ranks. It is given copies, so it may change either and return it. If it panics, the call fails.
func Allreduce[T any](c *mpi.Comm, v T, merge func(a, b T) T) (zero T, _ error) {
	data, failed := encode(v)
	if merge == nil {
		failed = fmt.Errorf("%w: merge is nil", mpi.ErrArg)
	}
	if err := begin(c, "Allreduce", mpi.Undefined, failed); err != nil {
		return zero, err
	}
	// The ranks form a binomial tree. One that has failed sends nothing, and goes on to the end.
	for step := 1; step < c.Size(); step *= 2 {
		parts := map[int][]byte{}
		if c.Rank()%(2*step) == step && failed == nil {
			parts[c.Rank()-step] = data
		}
		got, err := mpi.ExchangeSlices(c, parts)
		if err != nil {
			return zero, err
		}
		if higher, ok := got[c.Rank()+step]; ok && failed == nil {
			data, failed = mergeEncodings(merge, data, c.Rank(), higher, c.Rank()+step)
		}
	}
	if err := agree(c, "Allreduce", agreement.Vote{Failure: failed}); err != nil {
		return zero, err
	}
	data, err := mpi.BcastSlice(c, data, 0)
	if err != nil {
		return zero, err
	}
	v, err = decode[T](data, 0)
	return end(c, "Allreduce", v, err)
}

func mergeEncodings[T any](merge func(a, b T) T, lower []byte, lowerRank int, higher []byte, higherRank int) ([]byte, error) {
	a, errA := decode[T](lower, lowerRank)
	b, errB := decode[T](higher, higherRank)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	if err := recovering(func() error { a = merge(a, b); return nil }); err != nil {
		return nil, fmt.Errorf("merge has panicked: %w", err)
	}
	return encode(a)
}

// begin fails on all ranks unless they are in the same call and none has failed to encode.
func begin(c *mpi.Comm, call string, root int, encodeErr error) error {
	vote := agreement.Vote{Terms: "calls mpigob." + call, Failure: encodeErr}
	if root != mpi.Undefined {
		vote.Terms += fmt.Sprint(" with root ", root)
	}
	return agree(c, call, vote)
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
