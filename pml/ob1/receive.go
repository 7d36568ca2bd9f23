package ob1

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A receive waits for a message, or for the data of one that it has matched.
type receive struct {
	node    node[receive]
	id      uint64
	request *job.Request
	dst     datatype.Buffer

	// While it is posted.
	postedIn *context
	key      key
	order    uint64
	inFront  bool

	// During a rendezvous.
	peer    *peer
	size    int
	missing int    // bytes yet to arrive
	address uint64 // of dst, while it is exposed
	raced   bool   // the transport's wayChooser knows of it
}

func (m *module) newReceive(r *job.Request, dst datatype.Buffer) *receive {
	recv, id := m.receives.get()
	recv.node.item, recv.id, recv.request, recv.dst = recv, id, r, dst
	return recv
}

func (m *module) freeReceive(recv *receive) {
	recv.request, recv.dst = nil, datatype.Buffer{}
	m.receives.put(recv.id)
}

// Deliver implements btl.Sink.
func (m *module) Deliver(rank int, frame []byte) {
	if len(frame) >= envelopeSize && kind(frame[0]) == kindEager {
		m.takeEager(rank, frame)
		return
	}
	if p := m.peer(rank); !p.takeOther(frame) {
		p.brokeProtocol(frame)
	}
}

func (m *module) takeEager(rank int, frame []byte) {
	e, payload := readEnvelope(frame), frame[envelopeSize:]
	c := m.context(e.context)
	if c == nil {
		return
	}
	if recv := c.receiveFor(e.key); recv != nil {
		c.withdraw(recv)
		receiveWhole(recv.request, recv.dst, e.key, payload)
		m.freeReceive(recv)
	} else if e.key.pattern() != exact {
		m.peer(rank).brokeProtocol(frame)
	} else if !c.freed {
		c.keep(m.hold(m.peer(rank), e.key, payload))
	}
}

// receiveWhole completes a receive whose message is all here.
func receiveWhole(r *job.Request, dst datatype.Buffer, k key, payload []byte) {
	r.Status = job.Status{Source: k.source(), Tag: k.tag(), Bytes: len(payload)}
	if len(payload) > dst.Size() {
		truncate(r, len(payload), dst)
		return
	}
	unpack(dst, payload)
	r.Complete(nil)
}

func unpack(dst datatype.Buffer, payload []byte) {
	if bytes, ok := dst.Bytes(); ok {
		copy(bytes, payload)
	} else {
		dst.UnpackAt(payload, 0)
	}
}

func truncate(r *job.Request, size int, dst datatype.Buffer) {
	r.Bytes = dst.Size()
	r.Complete(pml.Truncated(size, dst.Size()))
}

// takeOther takes any frame but an eager message, and reports whether it made sense.
func (p *peer) takeOther(frame []byte) bool {
	switch {
	case len(frame) >= offerSize && kind(frame[0]) == kindOffer:
		return p.takeOffer(readEnvelope(frame), readOffer(frame), frame[offerSize:])
	case len(frame) > dataHeaderSize && kind(frame[0]) == kindData:
		return p.takeData(readDataHeader(frame), frame[dataHeaderSize:])
	case len(frame) != controlSize:
		return false
	}
	switch c := readControl(frame); c.kind {
	case kindSend, kindStream, kindPush, kindTaken:
		return p.answerOffer(c)
	case kindPushed:
		recv := p.awaiting(c.receive, c.span)
		if recv == nil || recv.address == 0 {
			return false
		}
		p.m.arrived(recv, c.span.size())
	case kindPause:
		p.eager = -1
	case kindResume:
		p.allowEager()
	default:
		return false
	}
	return true
}

func (p *peer) takeOffer(e envelope, o offer, enclosed []byte) bool {
	if o.size < 0 || len(enclosed) > 0 && len(enclosed) != o.size || e.key.pattern() != exact {
		return false
	}
	c := p.m.context(e.context)
	if c != nil {
		if recv := c.receiveFor(e.key); recv != nil {
			r, dst := recv.request, recv.dst
			c.withdraw(recv)
			p.m.freeReceive(recv)
			p.accept(r, dst, e.key, o, enclosed)
			return true
		}
	}
	if c == nil || c.freed {
		p.decline(o)
		return true
	}
	msg := p.m.hold(p, e.key, enclosed)
	msg.offered, msg.offer = true, o
	c.keep(msg)
	return true
}

// receiveStored receives a message that came before its receive.
func (m *module) receiveStored(r *job.Request, dst datatype.Buffer, msg *message) {
	if msg.offered {
		msg.peer.accept(r, dst, msg.key, msg.offer, msg.payload)
	} else {
		receiveWhole(r, dst, msg.key, msg.payload)
	}
	m.release(msg)
}

// decline completes the sender of a message whose data is not wanted, or no longer.
func (p *peer) decline(o offer) {
	p.sendControl(control{kind: kindTaken, send: o.send, span: span{0, o.size}})
}

// accept answers an offer that a receive has matched.
func (p *peer) accept(r *job.Request, dst datatype.Buffer, k key, o offer, enclosed []byte) {
	r.Status = job.Status{Source: k.source(), Tag: k.tag(), Bytes: o.size}
	switch {
	case len(enclosed) == o.size:
		p.decline(o)
		receiveWhole(r, dst, k, enclosed)
		return
	case o.size > dst.Size():
		p.decline(o)
		truncate(r, o.size, dst)
		return
	}

	recv := p.m.newReceive(r, dst)
	recv.peer, recv.size, recv.missing = p, o.size, o.size
	bytes, contiguous := dst.Bytes()
	way := btl.Pipelined
	if contiguous && o.address != 0 && p.canCopy() {
		p.m.promoter.Use(bytes)
		way, recv.raced = p.transport.ways.start(recv, p.limits.Ways, p.m.sends.inUse() > 0), true
	}
	half := o.size / 2 &^ (pageSize - 1)
	switch {
	case way == btl.Pipelined:
		p.askForFrames(recv, o.send, span{0, o.size})
	case way == btl.Split && half > 0:
		// Each rank takes the same half in both directions, so data that goes back and forth stays in
		// one core's cache.
		ours, theirs := span{0, half}, span{half, o.size}
		if p.rank < p.m.env.Rank() {
			ours, theirs = theirs, ours
		}
		recv.address = p.copier.Expose(bytes, true)
		p.sendControl(control{kind: kindPush, send: o.send, receive: recv.id, span: theirs, address: recv.address})
		p.m.queueCopy(p.m.incomingPiece(recv, o, ours))
	default:
		p.m.queueCopy(p.m.incomingPiece(recv, o, span{0, o.size}))
	}
}

const pageSize = 4096

func (p *peer) askForFrames(recv *receive, send uint64, s span) {
	c := control{kind: kindSend, send: send, receive: recv.id, span: s}
	if _, contiguous := recv.dst.Bytes(); contiguous {
		c.kind = kindStream
	}
	p.sendControl(c)
}

// awaiting returns the receive that a peer names, if it does await that span from the peer.
func (p *peer) awaiting(id uint64, s span) *receive {
	recv := p.m.receives.find(id)
	if recv == nil || recv.peer != p || !s.within(recv.size) || s.size() > recv.missing {
		return nil
	}
	return recv
}

// arrived notes that n more bytes of a rendezvous are in place.
func (m *module) arrived(recv *receive, n int) {
	if recv.missing -= n; recv.missing > 0 {
		return
	}
	p, r := recv.peer, recv.request
	if recv.address != 0 {
		p.copier.Withdraw(recv.address, true)
	}
	if recv.raced {
		p.transport.ways.finish(recv)
	}
	recv.peer, recv.address, recv.raced = nil, 0, false
	m.freeReceive(recv)
	r.Complete(nil)
}
