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
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/core"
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
	return v, failure((*mpi.Comm)((*core.Message)(m).Comm()), "Decode", err)
}

// Bcast returns the root's v on every rank. The root gets v itself.
func Bcast[T any](c *mpi.Comm, v T, root int) (T, error) {
	var zero T
	var data []byte
	var encodeErr error
	if c.Rank() == root {
		data, encodeErr = encode(v)
	}
	h := headerOf(data)
	err := c.Bcast(mpi.Ptr(&h), root)
	if err != nil {
		return zero, err
	}
	if c.Rank() != root {
		if data, err = h.allocate(root); err != nil {
			return zero, failure(c, "Bcast", err)
		}
	}
	if err := c.Bcast(mpi.Slice(data), root); err != nil {
		return zero, err
	}
	if c.Rank() != root {
		v, err = decode[T](data, root)
	}
	return orZero(v, agree(c, "Bcast", encodeErr, err))
}

func orZero[T any](v T, err error) (result T, _ error) {
	if err == nil {
		result = v
	}
	return result, err
}

// Gather returns the v of every rank on the root, in order, and nil elsewhere.
func Gather[T any](c *mpi.Comm, v T, root int) ([]T, error) {
	data, encodeErr := encode(v)
	var headers []header
	if c.Rank() == root {
		headers = make([]header, c.Size())
	}
	if err := c.Gather(mpi.Slice(headers), mpi.Ptr(new(headerOf(data))), root); err != nil {
		return nil, err
	}
	parts, buffers, err := allocateAll(headers)
	if err != nil {
		return nil, failure(c, "Gather", err)
	}
	if err := c.Gatherv(buffers, mpi.Slice(data), root); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return orZero(values, agree(c, "Gather", encodeErr, err))
}

// Allgather returns the v of every rank, in order.
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	data, encodeErr := encode(v)
	headers, err := mpi.AllgatherValue(c, headerOf(data))
	if err != nil {
		return nil, err
	}
	parts, buffers, err := allocateAll(headers)
	if err != nil {
		return nil, failure(c, "Allgather", err)
	}
	if err := c.Allgatherv(buffers, mpi.Slice(data)); err != nil {
		return nil, err
	}
	values, err := decodeAll[T](parts)
	return orZero(values, agree(c, "Allgather", encodeErr, err))
}

// Scatter returns the root's vs[i] on rank i. Only the root uses vs, which has a value for each rank.
func Scatter[T any](c *mpi.Comm, vs []T, root int) (v T, err error) {
	var headers []header
	var buffers []mpi.Buffer
	var encodeErr error
	if c.Rank() == root {
		headers, buffers = slices.Repeat([]header{headerOf(nil)}, c.Size()), make([]mpi.Buffer, c.Size())
		if len(vs) != c.Size() {
			vs, encodeErr = nil, fmt.Errorf("there are %d values for %d ranks", len(vs), c.Size())
		}
		for i, v := range vs {
			data, err := encode(v)
			if err != nil {
				encodeErr = fmt.Errorf("for rank %d: %w", i, err)
				break
			}
			headers[i], buffers[i] = headerOf(data), mpi.Slice(data)
		}
	}
	var h header
	if err := c.Scatter(mpi.Ptr(&h), mpi.Slice(headers), root); err != nil {
		return v, err
	}
	data, err := h.allocate(root)
	if err != nil {
		return v, failure(c, "Scatter", err)
	}
	if err := c.Scatterv(mpi.Slice(data), buffers, root); err != nil {
		return v, err
	}
	v, err = decode[T](data, root)
	return orZero(v, agree(c, "Scatter", encodeErr, err))
}
