// Package mpigob sends any Go value, such as strings, maps and pointers, through encoding/gob, as
// the lower-case calls of mpi4py do. That is much slower than a Buffer, so it suits tasks, results
// and settings rather than bulk data.
//
// A value arrives whole, or the error is an mpi.ErrBuffer that names the field. These cannot be sent: an
// unexported field, a func or a channel that is set, a cycle, a nil pointer other than a field, and a type in
// an interface that is not registered with gob. A type with GobEncode or MarshalBinary is trusted to
// encode itself. Two pointers to one variable arrive as pointers to two.
//
// A collective fails on all ranks or on none, and so returns on no rank before all have called it.
package mpigob

import (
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
	return v, failure(m.Comm(), "Decode", err)
}

// Bcast returns the root's v on every rank. The root gets v itself.
func Bcast[T any](c *mpi.Comm, v T, root int) (zero T, err error) {
	var data []byte
	if c.Rank() == root {
		data, err = encode(v)
	}
	sizes, err := begin(c, "Bcast", root, data, err)
	if err != nil {
		return zero, err
	}
	if c.Rank() != root {
		data = make([]byte, slices.Max(sizes)) // Only the root has data.
	}
	if err := c.Bcast(mpi.Slice(data), root); err != nil {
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
	sizes, err := begin(c, "Gather", root, data, err)
	if err != nil {
		return nil, err
	}
	if c.Rank() != root {
		sizes = nil
	}
	parts, buffers := allocate(sizes)
	if err := c.Gatherv(buffers, mpi.Slice(data), root); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return end(c, "Gather", values, err)
}

// Allgather returns the v of every rank, in order.
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	data, err := encode(v)
	sizes, err := begin(c, "Allgather", mpi.Undefined, data, err)
	if err != nil {
		return nil, err
	}
	parts, buffers := allocate(sizes)
	if err := c.Allgatherv(buffers, mpi.Slice(data)); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return end(c, "Allgather", values, err)
}

// Scatter returns the root's vs[i] on rank i. Only the root uses vs, which has a value for each rank.
func Scatter[T any](c *mpi.Comm, vs []T, root int) (zero T, err error) {
	var sizes []int
	var buffers []mpi.Buffer
	if c.Rank() == root {
		sizes, buffers, err = encodeAll(vs, c.Size())
	}
	if _, err := begin(c, "Scatter", root, nil, err); err != nil {
		return zero, err
	}
	var size int
	if err := c.Scatter(mpi.Ptr(&size), mpi.Slice(sizes), root); err != nil {
		return zero, err
	}
	data := make([]byte, size)
	if err := c.Scatterv(mpi.Slice(data), buffers, root); err != nil {
		return zero, err
	}
	v, err := decode[T](data, root)
	return end(c, "Scatter", v, err)
}
