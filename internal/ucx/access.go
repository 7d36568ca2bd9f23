//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// One-sided operations count offsets in bytes, and return an error only if they were not started.
// Their Request may be nil: the buffer is then borrowed until a later flush completes. A failure in
// flight stops the engine. Only a flush orders them.

// Put copies src to the Region. When r completes src is free again, but only a flush makes sure that
// the data has arrived.
func (m *Remote) Put(r *job.Request, src []byte, offset int) error {
	op, err := m.access(r, C.KIND_PUT, offset, len(src))
	if op != nil {
		op.readFrom(datatype.Slice(src))
		m.worker.start(op)
	}
	return err
}

// Get fills dst from the Region.
func (m *Remote) Get(r *job.Request, dst []byte, offset int) error {
	op, err := m.access(r, C.KIND_GET, offset, len(dst))
	if op != nil {
		op.writeTo(datatype.Slice(dst))
		m.worker.start(op)
	}
	return err
}

// An Atomic is an operation on an aligned integer of 4 or 8 bytes.
type Atomic uint

// These are the operations of Update and Fetch.
const (
	Add  Atomic = C.UCP_ATOMIC_OP_ADD
	And  Atomic = C.UCP_ATOMIC_OP_AND
	Or   Atomic = C.UCP_ATOMIC_OP_OR
	Xor  Atomic = C.UCP_ATOMIC_OP_XOR
	Swap Atomic = C.UCP_ATOMIC_OP_SWAP
)

// Update applies an operation to the integer of width bytes at offset. Only a flush makes sure that
// it has been applied.
func (m *Remote) Update(r *job.Request, atomic Atomic, operand uint64, offset, width int) error {
	var kind C.kind_t = C.KIND_UPDATE
	if atomic == Swap {
		kind = C.KIND_FETCH // UCX has no swap without a reply.
	}
	op, err := m.atomicAccess(r, kind, atomic, operand, offset, width)
	if op != nil {
		m.worker.start(op)
	}
	return err
}

// Fetch is Update on an integer as wide as previous, which receives its former bytes.
func (m *Remote) Fetch(r *job.Request, previous []byte, atomic Atomic, operand uint64, offset int) error {
	op, err := m.atomicAccess(r, C.KIND_FETCH, atomic, operand, offset, len(previous))
	if op != nil {
		op.writeTo(datatype.Slice(previous))
		m.worker.start(op)
	}
	return err
}

// CompareSwap is a Fetch that stores replacement if the integer equals expected.
func (m *Remote) CompareSwap(r *job.Request, previous []byte, expected, replacement uint64, offset int) error {
	op, err := m.atomicAccess(r, C.KIND_FETCH, C.UCP_ATOMIC_OP_CSWAP, expected, offset, len(previous))
	if op != nil {
		op.writeTo(datatype.Slice(previous))
		putInteger(op.staging(), replacement, len(previous)) // UCX takes it from the reply buffer.
		m.worker.start(op)
	}
	return err
}

func (m *Remote) atomicAccess(r *job.Request, kind C.kind_t, atomic Atomic, operand uint64, offset, width int) (*operation, error) {
	if width != 4 && width != 8 || (m.address+uint64(offset))%uint64(width) != 0 {
		return nil, fmt.Errorf("%w: an atomic operation needs 4 or 8 aligned bytes, not %d at offset %d", datatype.ErrInvalid, width, offset)
	}
	op, err := m.access(r, kind, offset, width)
	if op != nil {
		op.c.atomic, op.c.length = C.ucp_atomic_op_t(atomic), C.size_t(width)
		putInteger(op.staging()[C.OPERAND_OFFSET:], operand, width)
	}
	return op, err
}

func putInteger(dst []byte, value uint64, width int) {
	if width == 4 {
		binary.NativeEndian.PutUint32(dst, uint32(value))
	} else {
		binary.NativeEndian.PutUint64(dst, value)
	}
}

// access returns an operation on a part of the Region. With neither that nor an error, r is complete.
func (m *Remote) access(r *job.Request, kind C.kind_t, offset, length int) (*operation, error) {
	switch {
	case offset < 0 || length > m.length-offset:
		return nil, fmt.Errorf("%w: %d bytes at offset %d of a region of %d", datatype.ErrInvalid, length, offset, m.length)
	case length == 0:
		complete(r, nil)
		return nil, nil
	case m.key == 0:
		return nil, job.ErrClosed
	}
	op := m.worker.operationTo(r, kind, m.peer)
	if op != nil {
		op.c.remote_address, op.c.remote_key = C.uint64_t(m.address)+C.uint64_t(offset), m.key
	}
	return op, nil
}

// Flush completes r when the one-sided operations so far to the Region's rank have finished at both ends.
func (m *Remote) Flush(r *job.Request) error {
	if op := m.worker.operationTo(r, C.KIND_FLUSH, m.peer); op != nil {
		m.worker.start(op)
	}
	return nil
}
