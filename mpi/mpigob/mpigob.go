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
	"context"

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

// RecvContext is Recv. When ctx ends first, the error matches ctx.Err() and no message is taken.
func RecvContext[T any](ctx context.Context, c *mpi.Comm, from, tag int) (v T, status mpi.Status, err error) {
	m, err := c.Mprobe(ctx, from, tag)
	if err != nil {
		return v, status, err
	}
	status = m.Status
	status.Count = status.Bytes
	v, err = Decode[T](m)
	return v, status, err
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
