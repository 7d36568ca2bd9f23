package ob1

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// Send begins with the shortcut, for the callers that have not tried it: collectives and wrappers.
func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	if mode&pml.Sync == 0 && c.TrySend(src, to, tag, mode) {
		r.Complete(nil)
		return
	}
	c.m.peer(c.world[to]).startSend(r, c.envelope(to, tag), src, mode)
}

// TrySend implements pml.Shortcut. It sends an eager message, if there is credit and room.
func (c *context) TrySend(src datatype.Buffer, to, tag int, mode pml.Mode) bool {
	p, size := c.m.peer(c.world[to]), src.Size()
	if size > p.eager || p.backlog.First != nil {
		return false
	}
	needed := cost(size)
	if !p.credit.Covers(needed) {
		return false
	}
	more := mode&pml.More != 0
	if more && !p.limits.Prompt {
		c.m.engine.PollSoon()
	}
	frame := p.endpoint.Reserve(envelopeSize + size)
	if frame == nil {
		return false
	}
	p.credit.Spend(needed)
	if bytes, ok := src.Bytes(); ok && len(bytes) < btl.MinFill {
		copy(frame[envelopeSize:], bytes)
	} else {
		p.pack(frame[envelopeSize:], src, 0)
	}
	c.envelope(to, tag).put(frame, kindEager)
	p.endpoint.Commit(more)
	return true
}

func (c *context) envelope(to, tag int) envelope {
	return envelope{context: c.ids[to], key: match.KeyOf(c.rank, tag)}
}

// pack fills dst, which lies in the reserved frame, from an offset in src's packed stream.
func (p *peer) pack(dst []byte, src datatype.Buffer, offset int) {
	if p.filler != nil && len(dst) >= btl.MinFill {
		p.filler.Fill(dst, src, offset)
	} else {
		src.PackAt(dst, offset)
	}
}

// A send is a message in the backlog or in a rendezvous.
type send struct {
	node     container.Node[send]
	id       uint64
	request  *job.Request
	peer     *peer
	envelope envelope
	src      datatype.Buffer
	sync     bool

	rtsSent   bool
	address   uint64 // The peer may read src at this address, unless it is 0.
	remaining int    // The receiver may still need this many bytes.
}

func (p *peer) startSend(r *job.Request, e envelope, src datatype.Buffer, mode pml.Mode) {
	if p.lost != nil {
		r.Complete(p.lost)
		return
	}
	p.m.engine.PollSoon()
	s, id := p.m.sends.Get()
	*s = send{node: container.Node[send]{Item: s}, id: id, request: r, peer: p, envelope: e, src: src, sync: mode&pml.Sync != 0}
	if p.backlog.First == nil && !p.awaitsCredit(s) {
		if started, finished := p.sendEnvelope(s, mode&pml.More != 0); started {
			if finished {
				p.m.finishSend(s, nil)
			}
			return
		}
	}
	p.backlog.Push(&s.node)
}

// awaitsCredit reports whether s would be eager but for its credit, and asks for that.
func (p *peer) awaitsCredit(s *send) bool {
	size := s.src.Size()
	if size > p.eager || s.sync || p.refused || p.credit.Covers(cost(size)) {
		return false
	}
	p.credit.Ask(cost(size))
	return true
}

// sendEnvelope sends the frame that the message is matched by, if there is room. Eager or rendezvous is
// decided only now, by the credit that there is.
func (p *peer) sendEnvelope(s *send, more bool) (started, finished bool) {
	if more {
		p.m.engine.PollSoon()
	}
	size, inline, head := s.src.Size(), 0, rtsSize
	fits := size <= p.eager && p.credit.Covers(cost(size))
	if fits {
		inline = size
	}
	eager := fits && !s.sync
	if eager {
		head = envelopeSize
	}
	frame := p.endpoint.Reserve(head + inline)
	if frame == nil {
		return false, false
	}
	if eager || inline > 0 {
		p.credit.Spend(cost(size))
		p.pack(frame[head:], s.src, 0)
	} else if bytes, ok := s.src.Bytes(); ok && size > 0 && p.canCopy() {
		p.m.promoter.Use(bytes)
		s.address = p.copier.Expose(bytes, false)
	}
	if eager {
		s.envelope.put(frame, kindEager)
		p.endpoint.Commit(more)
		return true, true
	}
	s.rtsSent, s.remaining = true, size
	s.envelope.put(frame, kindRTS)
	rtsHeader{send: s.id, size: size, address: s.address}.put(frame)
	p.endpoint.Commit(more && inline > 0) // An RTS without data starts a round trip, so it must not wait.
	return true, false
}

func (p *peer) canCopy() bool {
	return p.copier != nil && p.limits.Ways&(btl.WayRead|btl.WaySplit) != 0 && p.copier.CanCopy()
}

// handleReply acts on the receiver's reply to an RTS, and reports whether that made sense.
func (p *peer) handleReply(c control) bool {
	s := p.m.sends.Find(c.send)
	if s == nil || !s.rtsSent || s.peer != p || !c.span.within(s.src.Size()) || c.span.size() > s.remaining {
		return false
	}
	switch {
	case c.kind == kindAck:
		p.m.advanceSend(s, c.span.size())
	case c.span.size() == 0, c.kind == kindPut && s.address == 0:
		return false
	case c.kind == kindPut:
		p.m.queueCopy(p.m.outgoingPiece(s, c))
	default:
		p.outgoing.Push(&p.m.outgoingPiece(s, c).node)
		p.flush()
	}
	return true
}

// advanceSend notes that the receiver will not need n more bytes.
func (m *module) advanceSend(s *send, n int) {
	if s.remaining -= n; s.remaining == 0 {
		m.finishSend(s, nil)
	}
}

func (m *module) finishSend(s *send, err error) {
	if s.address != 0 {
		s.peer.copier.Withdraw(s.address, false)
	}
	r := s.request
	m.sends.Put(s.id)
	*s = send{}
	r.Complete(err)
}
