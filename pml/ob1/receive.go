package ob1

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	k := keyOf(from, tag)
	if msg := c.unexpected.find(k); msg != nil {
		c.unexpected.remove(msg)
		c.m.receiveStored(r, dst, msg)
		return
	}
	c.posted.add(k, r, dst)
}

// TryRecv implements pml.Shortcut. It takes the source's next frame straight from the transport, if
// that is an eager message which this very receive would match.
func (c *context) TryRecv(dst datatype.Buffer, from, tag, looks int) (bytes int, ok bool) {
	p, k := c.m.peers[c.world[from]], keyOf(from, tag)
	if p == nil || p.peeker == nil || !c.posted.empty() && c.posted.wants(k) || c.unexpected.find(k) != nil {
		return 0, false
	}
	frame := p.peeker.Peek(looks)
	if len(frame) < envelopeSize || kind(frame[0]) != kindEager || readEnvelope(frame) != (envelope{c.id, k}) {
		return 0, false
	}
	payload := frame[envelopeSize:]
	if len(payload) > dst.Size() {
		return 0, false
	}
	if bytes, ok := dst.Bytes(); ok {
		copy(bytes, payload)
	} else {
		dst.UnpackAt(payload, 0)
	}
	p.peeker.Consume()
	return len(payload), true
}

// Deliver implements btl.Sink.
func (m *module) Deliver(rank int, frame []byte) {
	if len(frame) < envelopeSize || kind(frame[0]) != kindEager {
		if p := m.peer(rank); !p.takeOther(frame) {
			p.brokeProtocol(frame)
		}
		return
	}
	e := readEnvelope(frame)
	c := m.context(e.context)
	if c == nil {
		return
	}
	if r, dst := c.posted.take(e.key); r != nil {
		c.endIfDone()
		receiveWhole(r, dst, e.key, frame[envelopeSize:])
	} else if e.key.pattern() != exact {
		m.peer(rank).brokeProtocol(frame)
	} else if !c.freed {
		c.unexpected.add(m.hold(m.peer(rank), e.key, frame[envelopeSize:]))
	}
}

// receiveWhole completes a receive whose message is all here.
func receiveWhole(r *job.Request, dst datatype.Buffer, k key, payload []byte) {
	r.Status = k.status(len(payload))
	if len(payload) > dst.Size() {
		truncate(r, len(payload), dst)
		return
	}
	if bytes, ok := dst.Bytes(); ok { // as UnpackAt does, but a call sooner
		copy(bytes, payload)
	} else {
		dst.UnpackAt(payload, 0)
	}
	r.Complete(nil)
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
		if r, dst := c.posted.take(e.key); r != nil {
			c.endIfDone()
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
	c.unexpected.add(msg)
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
