package cm

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/sizeclass"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// The exported methods here make the module an offload.Fabric.

// Cost allows for the MTL's records of a message, and for its place in a stash.
func (*module) Cost(size int) int { return 960 + sizeclass.Round(size) }

func (m *module) Transmit(s offload.Send) {
	op := m.newOperation()
	op.user, op.Envelope = s.Request, mtl.Envelope{Context: s.Context, Source: s.Source, Tag: s.Tag}
	m.setBuffer(op, s.Src, s.Src.Size())
	if op.peer = s.Peer; s.Mode&pml.Sync != 0 {
		op.mode |= mtl.Sync
	}
	if s.Mode&pml.More != 0 {
		op.mode |= mtl.More
		m.engine.PollSoon()
	}
	if len(m.packing) == 0 && op.ready() {
		m.mtl.Send(&op.Request, op.peer, op.mode)
	} else {
		m.packing = append(m.packing, op)
	}
}

func (m *module) Signal(peer int, s offload.Signal) {
	m.outgoing = s
	op := m.newSignal()
	datatype.Ptr(&m.outgoing).PackAt(op.Data, 0)
	m.mtl.Send(&op.Request, peer, 0)
}

func (m *module) DropStale() { m.claimNoticed() }

// listen receives the signals that have arrived, and leaves a receive posted for the next.
func (m *module) listen() {
	for !m.listening && m.engine.Err() == nil {
		op := m.newSignal()
		op.signal, m.listening = true, true
		m.mtl.Recv(&op.Request, 0)
	}
}

func (m *module) newSignal() *operation {
	op := m.newOperation()
	op.Context = signalContext
	m.stage(op, datatype.Of[offload.Signal]().Size())
	return op
}

func (m *module) takeSignal(op *operation) {
	datatype.Ptr(&m.incoming).UnpackAt(op.Data, 0)
	m.gate.Signaled(m.incoming)
	m.listening = false
}
