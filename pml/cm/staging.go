package cm

import (
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// Data that is not contiguous is staged in a buffer of its whole size. A long message is packed or
// unpacked a piece at each poll, so that it does not hold up the engine.

func (m *module) stage(op *operation, size int) {
	op.staged = m.staging.Get().(*[]byte)
	*op.staged = slices.Grow((*op.staged)[:0], size)
	op.Data = (*op.staged)[:size]
}

// setBuffer gives an operation the first size bytes of b.
func (m *module) setBuffer(op *operation, b datatype.Buffer, size int) {
	if data, contiguous := b.Bytes(); contiguous {
		op.Data = data[:size]
		return
	}
	op.scattered = b
	m.stage(op, size)
}

// convert packs or unpacks the next piece of a staged operation, and reports whether that was the last.
func (op *operation) convert() bool {
	piece := op.Data[op.converted:min(op.converted+cpu.MaxChunk, len(op.Data))]
	if op.receiving {
		op.scattered.UnpackAt(piece, op.converted)
	} else {
		op.scattered.PackAt(piece, op.converted)
	}
	op.converted += len(piece)
	return op.converted == len(op.Data)
}

func (op *operation) ready() bool { return op.staged == nil || op.convert() }

// advanceStaging works on the oldest send and the oldest receive that wait for it.
func (m *module) advanceStaging() (events int) {
	if len(m.packing)+len(m.unpacking) > 0 {
		events = 1
	}
	for len(m.packing) > 0 && m.engine.Err() == nil && m.packing[0].ready() {
		op := m.packing[0]
		m.packing = m.packing[1:]
		m.mtl.Send(&op.Request, op.peer, op.mode)
	}
	if len(m.unpacking) > 0 && m.unpacking[0].ready() {
		op := m.unpacking[0]
		m.unpacking = m.unpacking[1:]
		m.finishReceive(op)
	}
	return events
}
