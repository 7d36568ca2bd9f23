package cm

import (
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
)

// An operation is a request that the MTL has been given, or a message that it has claimed.
type operation struct {
	mtl.Request
	handle uint64
	user   *job.Request // It is nil for a signal, and for a message that is being dropped.

	signal    bool     // It receives a signal.
	receiving bool     // It receives any other message.
	context   *context // Only a receive has one.
	posted    bool     // The receive's message was not claimed first.
	peer      int      // Only a send has a peer and a mode.
	mode      mtl.Mode

	scattered datatype.Buffer // It is the user's buffer, if that is not contiguous.
	staged    *[]byte         // It holds Data for a scattered buffer.
	converted int             // This many bytes have been packed or unpacked.
}

func (m *module) newOperation() *operation {
	op, id := m.operations.Get()
	op.Owner, op.handle = op, id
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
	m.operations.Put(op.handle)
	*op = operation{}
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

// Done implements mtl.Sink.
func (m *module) Done(done *mtl.Request, err error) {
	op := done.Owner.(*operation)
	if op.signal && err == nil {
		m.takeSignal(op)
	}
	if !op.receiving || err != nil {
		m.finish(op, err)
		return
	}
	m.gate.Release(op.Source, op.Length)
	switch op.Data = op.Data[:min(op.Length, len(op.Data))]; {
	case op.user == nil:
		m.release(op)
	case op.ready():
		m.finishReceive(op)
	default:
		m.unpacking = append(m.unpacking, op)
	}
}

func (m *module) finishReceive(op *operation) {
	op.user.Status = job.Status{Source: op.context.Rank(op.Source), Tag: op.Tag, Bytes: len(op.Data)}
	if len(op.Data) < op.Length {
		m.finish(op, pml.Truncated(op.Length, len(op.Data)))
	} else {
		m.finish(op, nil)
	}
}

func (m *module) finish(op *operation, err error) {
	if op.user != nil {
		op.user.Complete(err)
	}
	m.release(op)
}
