package ob1

import (
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A piece is a span of a rendezvous that this rank is moving: it sends or writes a piece of a send,
// and reads one of a receive.
type piece struct {
	node    container.Node[piece]
	id      uint64
	send    *send
	receive *receive
	remote  uint64 // It is the id of the peer's receive or send.
	address uint64 // A copy finds the peer's buffer here.
	stream  bool

	span span
	next int // It is the first byte not yet moved.
}

const (
	// A frame of an eighth of the message lets the receiver unpack while the sender packs.
	framesPerMessage = 8
	minDataFrame     = 16 << 10

	// maxBody bounds how long a streamed message can hold up the frames behind it.
	maxBody = 4 << 20
)

func (m *module) newPiece(s span) *piece {
	w, id := m.pieces.Get()
	*w = piece{node: container.Node[piece]{Item: w}, id: id, span: s, next: s.from}
	return w
}

func (m *module) outgoingPiece(s *send, c control) *piece {
	w := m.newPiece(c.span)
	w.send, w.remote, w.address, w.stream = s, c.receive, c.address, c.kind == kindCTSStream
	return w
}

func (m *module) incomingPiece(recv *receive, rts rtsHeader, s span) *piece {
	w := m.newPiece(s)
	w.receive, w.remote, w.address = recv, rts.send, rts.address
	return w
}

// sendOutgoing sends data until the endpoint is full.
func (p *peer) sendOutgoing() {
	for p.outgoing.First != nil && p.streaming == 0 {
		w := p.outgoing.First.Item
		header, left := dataHeader{receive: w.remote, offset: w.next}, w.span.to-w.next

		if bytes, contiguous := w.send.src.Bytes(); contiguous && w.stream && p.streamer != nil {
			if frame := p.endpoint.Reserve(dataHeaderSize); frame != nil {
				header.put(frame)
				p.streaming = min(left, maxBody)
				p.streamer.Stream(bytes[w.next:][:p.streaming])
			}
			return
		}

		n := min(left, p.dataFrameSize(w.span.size()))
		frame := p.endpoint.Reserve(dataHeaderSize + n)
		if frame == nil {
			return
		}
		header.put(frame)
		p.pack(frame[dataHeaderSize:], w.send.src, w.next)
		p.endpoint.Commit(false)
		p.advanceOutgoing(n)
	}
}

func (p *peer) dataFrameSize(message int) int {
	most := p.limits.MaxFrame - dataHeaderSize
	if p.streamer != nil { // Each frame costs a system call.
		return most
	}
	return min(most, max(message/framesPerMessage&^(pageSize-1), minDataFrame))
}

func (p *peer) advanceOutgoing(n int) {
	w := p.outgoing.First.Item
	if w.next += n; w.next == w.span.to {
		p.outgoing.Remove(&w.node)
		p.m.pieces.Put(w.id)
		p.m.advanceSend(w.send, w.span.size())
	}
}

// Streamed implements btl.StreamSink.
func (m *module) Streamed(rank int) {
	p := m.peers[rank]
	n := p.streaming
	p.streaming = 0
	p.advanceOutgoing(n)
	p.flush()
}

func (p *peer) handleData(h dataHeader, data []byte) bool {
	recv := p.awaiting(h.receive, span{h.offset, h.offset + len(data)})
	if recv == nil {
		return false
	}
	if bytes, _ := recv.dst.Bytes(); recv.bypasses && len(data) <= cpu.MaxChunk {
		cpu.CopyBypassing(bytes[h.offset:], data)
	} else {
		recv.dst.UnpackAt(data, h.offset)
	}
	p.m.advanceReceive(recv, len(data))
	return true
}

// Land implements btl.StreamSink.
func (m *module) Land(rank int, head []byte, n int) []byte {
	p := m.peer(rank)
	if len(head) == dataHeaderSize && kind(head[0]) == kindData {
		h := readDataHeader(head)
		if recv := p.awaiting(h.receive, span{h.offset, h.offset + n}); recv != nil {
			if bytes, contiguous := recv.dst.Bytes(); contiguous {
				p.landing, p.landingSize = recv, n
				return bytes[h.offset:][:n]
			}
		}
	}
	p.badFrame(head)
	return nil
}

// Landed implements btl.StreamSink.
func (m *module) Landed(rank int) {
	p := m.peers[rank]
	m.advanceReceive(p.landing, p.landingSize)
}
