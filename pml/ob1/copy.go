package ob1

import "github.com/starling-mpi/starling/internal/sys/cpu"

// queueCopy has a piece read from or written to the peer's memory, a chunk at each poll, so that
// a large message does not hold up the engine.
func (m *module) queueCopy(w *piece) {
	if !m.polled {
		m.polled = true
		m.engine.Register(m)
	}
	m.copies.Push(&w.node)
}

// Poll makes the module a job.Source, for the copies that no transport drives.
func (m *module) Poll() (events int) {
	if m.copies.First == nil {
		return 0
	}
	m.copyChunk()
	return 1
}

func (m *module) Arm() (fd int, idle bool) { return -1, m.copies.First == nil }

// copyChunk advances the oldest copy. What the kernel refuses to copy goes as frames.
func (m *module) copyChunk() {
	w := m.copies.First.Item
	chunk := span{w.next, min(w.next+cpu.MaxChunk, w.span.to)}
	err := w.copy(chunk)
	if err == nil {
		if w.next = chunk.to; w.next < w.span.to {
			return
		}
	}
	m.copies.Remove(&w.node)
	copied, rest := span{w.span.from, w.next}, span{w.next, w.span.to}
	s, recv, remote := w.send, w.receive, w.remote
	m.pieces.Put(w.id)

	if recv != nil {
		recv.peer.sendControl(control{kind: kindAck, send: remote, span: copied})
		if err != nil {
			recv.peer.sendCTS(recv, remote, rest)
		}
		m.advanceReceive(recv, copied.size())
		return
	}
	p := s.peer
	p.sendControl(control{kind: kindPutDone, receive: remote, span: copied})
	m.advanceSend(s, copied.size())
	if err != nil {
		p.outgoing.Push(&m.outgoingPiece(s, control{kind: kindCTS, receive: remote, span: rest}).node)
		p.flush()
	}
}

func (w *piece) copy(chunk span) error {
	if w.receive != nil {
		bytes, _ := w.receive.dst.Bytes()
		return w.receive.peer.copier.Read(bytes[chunk.from:chunk.to], w.address, chunk.from)
	}
	bytes, _ := w.send.src.Bytes()
	return w.send.peer.copier.Write(w.address, chunk.from, bytes[chunk.from:chunk.to])
}
