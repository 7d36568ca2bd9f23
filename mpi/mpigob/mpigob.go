// Package mpigob sends any Go value, such as strings, maps and pointers, through encoding/gob, as
// the lower-case calls of mpi4py do. That is much slower than a Buffer, so it suits tasks, results
// and settings rather than bulk data.
//
// Gob's rules apply: only exported fields travel, the concrete type in an interface must be
// registered, and a value must have no cycle. A value that cannot be encoded or decoded is an
// mpi.ErrBuffer. In a collective, all ranks that would have received it get an error too.
package mpigob

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/mpi"
)

// Send sends v as one message.
func Send[T any](c *mpi.Comm, v T, to, tag int) error {
	data, err := encode(v)
	if err != nil {
		return failure(c, "Send", err)
	}
	return c.Send(mpi.Slice(data), to, tag)
}

// Recv receives a value that Send sent. From mpi.ProcNull it is the zero value.
func Recv[T any](c *mpi.Comm, from, tag int) (v T, status mpi.Status, err error) {
	data, status, err := mpi.RecvAppend[byte](c, nil, from, tag)
	if err != nil || status.Source == mpi.ProcNull {
		return v, status, err
	}
	v, err = decode[T](data, status.Source)
	return v, status, failure(c, "Recv", err)
}

// Decode receives a matched message that Send sent.
func Decode[T any](m *mpi.Message) (v T, err error) {
	data, err := mpi.AppendMessage[byte](nil, m)
	if err != nil || m.Source == mpi.ProcNull {
		return v, err
	}
	v, err = decode[T](data, m.Source)
	return v, failure(m, "Decode", err)
}

// Bcast returns the root's v on every rank. The root gets v itself.
func Bcast[T any](c *mpi.Comm, v T, root int) (T, error) {
	var zero T
	var data []byte
	var encodeErr error
	if c.Rank() == root {
		data, encodeErr = encode(v)
	}
	size := len(data)
	if err := c.Bcast(mpi.Ptr(&size), root); err != nil {
		return zero, err
	}
	data = slices.Grow(data, size-len(data))[:size]
	if err := c.Bcast(mpi.Slice(data), root); err != nil {
		return zero, err
	}
	if c.Rank() == root {
		return v, failure(c, "Bcast", encodeErr)
	}
	v, err := decode[T](data, root)
	return v, failure(c, "Bcast", err)
}

// Gather returns the v of every rank on the root, in order, and nil elsewhere.
func Gather[T any](c *mpi.Comm, v T, root int) ([]T, error) {
	data, encodeErr := encode(v)
	var sizes []int
	if c.Rank() == root {
		sizes = make([]int, c.Size())
	}
	if err := c.Gather(mpi.Slice(sizes), mpi.Ptr(new(len(data))), root); err != nil {
		return nil, err
	}
	parts, buffers := allocate(sizes)
	if err := c.Gatherv(buffers, mpi.Slice(data), root); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return values, failure(c, "Gather", cmp.Or(encodeErr, err))
}

// Allgather returns the v of every rank, in order.
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	data, encodeErr := encode(v)
	sizes, err := mpi.AllgatherValue(c, len(data))
	if err != nil {
		return nil, err
	}
	parts, buffers := allocate(sizes)
	if err := c.Allgatherv(buffers, mpi.Slice(data)); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return values, failure(c, "Allgather", cmp.Or(encodeErr, err))
}

// Scatter returns the root's vs[i] on rank i. Only the root uses vs, which has a value for each rank.
func Scatter[T any](c *mpi.Comm, vs []T, root int) (v T, err error) {
	var sizes []int
	var buffers []mpi.Buffer
	var encodeErr error
	if c.Rank() == root {
		sizes, buffers = make([]int, c.Size()), make([]mpi.Buffer, c.Size())
		if len(vs) != c.Size() {
			vs, encodeErr = nil, fmt.Errorf("there are %d values for %d ranks", len(vs), c.Size())
		}
		for i, v := range vs {
			data, err := encode(v)
			sizes[i], buffers[i], encodeErr = len(data), mpi.Slice(data), cmp.Or(encodeErr, err)
		}
	}
	var size int
	if err := c.Scatter(mpi.Ptr(&size), mpi.Slice(sizes), root); err != nil {
		return v, err
	}
	data := make([]byte, size)
	if err := c.Scatterv(mpi.Slice(data), buffers, root); err != nil {
		return v, err
	}
	v, err = decode[T](data, root)
	return v, failure(c, "Scatter", cmp.Or(encodeErr, err))
}

func allocate(sizes []int) (parts [][]byte, buffers []mpi.Buffer) {
	for _, size := range sizes {
		parts = append(parts, make([]byte, size))
		buffers = append(buffers, mpi.Slice(parts[len(parts)-1]))
	}
	return parts, buffers
}
