package cm

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/cpu"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
)

// packPiece bounds one call that packs or unpacks, which may be a copy that cannot be preempted.
const packPiece = 256 << 10

// An operation is a request that the MTL has been given, or a message that it has claimed.
type operation struct {
	mtl.Request
	handle uint64
	user   *job.Request // nil for a signal, and for a message that is being dropped

	signal    bool            // it receives one
	receiving bool            // any other message
	context   *context        // of a receive
	posted    bool            // the receive was not claimed first
	dst       datatype.Buffer // of a receive that is staged
	staged    *[]byte         // holds Data, if the user's buffer is not contiguous
}

func (m *module) newOperation() *operation {
	if n := len(m.spare); n > 0 {
		op := m.spare[n-1]
		m.spare = m.spare[:n-1]
		return op
	}
	op := &operation{handle: uint64(len(m.operations))}
	op.Owner = op
	m.operations = append(m.operations, op)
	return op
}

func (m *module) release(op *operation) {
	if op.staged != nil {
		m.staging.Put(op.staged)
	}
	if c := op.context; op.posted {
		c.posted--
		c.releaseIfUnused()
	}
	*op = operation{Request: mtl.Request{Owner: op}, handle: op.handle}
	m.spare = append(m.spare, op)
}

// refuses fails r if its buffer is too long for the MTL.
func (m *module) refuses(r *job.Request, b datatype.Buffer) bool {
	if b.Size() <= m.limits.MaxBytes {
		return false
	}
	r.Complete(fmt.Errorf("%w: %d bytes, where mtl/%s takes at most %d (%s); use several messages, or --mca pml ob1",
		datatype.ErrInvalid, b.Size(), m.mtlName, m.limits.MaxBytes, m.limits.WhyMaxBytes))
	return true
}

func (m *module) stage(op *operation, size int) {
	op.staged = m.staging.Get().(*[]byte)
	*op.staged = cpu.GrowPreemptible((*op.staged)[:0], size)
	op.Data = (*op.staged)[:size]
}

func (m *module) setSource(op *operation, src datatype.Buffer) {
	if data, contiguous := src.Bytes(); contiguous {
		op.Data = data
		return
	}
	m.stage(op, src.Size())
	for at := 0; at < len(op.Data); at += packPiece {
		src.PackAt(op.Data[at:min(at+packPiece, len(op.Data))], at)
	}
}

// setDestination gives a receive room for the first size bytes of dst.
func (m *module) setDestination(op *operation, dst datatype.Buffer, size int) {
	op.receiving = true
	if data, contiguous := dst.Bytes(); contiguous {
		op.Data = data[:size]
		return
	}
	op.dst = dst
	m.stage(op, size)
}

// Done implements mtl.Sink.
func (m *module) Done(done *mtl.Request, err error) {
	op := done.Owner.(*operation)
	if op.signal && err == nil {
		m.takeSignal(op)
	}
	if op.receiving && err == nil {
		m.gate.Release(op.Source, op.Length)
		if op.user != nil {
			err = op.finishReceive()
		}
	}
	if op.user != nil {
		op.user.Complete(err)
	}
	m.release(op)
}

func (op *operation) finishReceive() error {
	n := min(op.Length, len(op.Data))
	for at := 0; op.staged != nil && at < n; at += packPiece {
		op.dst.UnpackAt(op.Data[at:min(at+packPiece, n)], at)
	}
	op.user.Status = job.Status{Source: op.context.members.Rank(op.Source), Tag: op.Tag, Bytes: n}
	if n < op.Length {
		return pml.Truncated(op.Length, n)
	}
	return nil
}
