package ob1

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/credit"
	"github.com/starling-mpi/starling/pml/internal/match"
)

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	k := match.KeyOf(from, tag)
	if msg := c.unexpected.Find(k); msg != nil {
		c.unexpected.Remove(msg)
		c.m.receiveStored(r, dst, msg)
		return
	}
	if !c.m.anyLost || !c.failIfLost(r, from) {
		c.posted.add(k, r, dst)
	}
}

// TryRecv implements pml.Shortcut. It takes an eager message which this very receive would match, if that is
// unexpected or is the source's next frame.
func (c *context) TryRecv(dst datatype.Buffer, from, tag, looks int) (bytes int, ok bool) {
	p, k := c.m.peers.Get(c.world[from]), match.KeyOf(from, tag)
	if msg := c.unexpected.Find(k); msg != nil {
		if msg.Key != k || msg.Body.isRTS || len(msg.Body.payload) > dst.Size() {
			return 0, false
		}
		c.unexpected.Remove(msg)
		bytes = dst.UnpackAt(msg.Body.payload, 0)
		c.m.release(msg)
		return bytes, true
	}
	if p == nil || p.peeker == nil || !c.posted.empty() && c.posted.wants(k) {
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
	p.credit.Release(cost(len(payload)))
	return len(payload), true
}

// Deliver implements btl.Sink.
func (m *module) Deliver(rank int, frame []byte) {
	p := m.peer(rank)
	if len(frame) < envelopeSize || kind(frame[0]) != kindEager {
		if !p.handleOther(frame) {
			p.badFrame(frame)
		}
		return
	}
	e, payload := readEnvelope(frame), frame[envelopeSize:]
	c := m.context(e.context)
	if c == nil || c.freed || len(c.posted.front) == 0 {
		p.handleEager(c, frame)
		return
	}
	// The oldest receive so often names this very message that it is worth sparing the calls.
	next := &c.posted.front[c.posted.first]
	r := next.request
	dst, contiguous := next.dst.Bytes()
	if next.key != e.key || !contiguous || len(payload) > len(dst) {
		p.handleEager(c, frame)
		return
	}
	c.posted.removeFromFront(c.posted.first)
	r.Status = e.key.Status(len(payload))
	copy(dst, payload)
	r.Complete(nil)
	p.credit.Release(cost(len(payload)))
}

// handleEager takes any eager message. c is nil if its context is gone.
func (p *peer) handleEager(c *context, frame []byte) {
	k, payload := readEnvelope(frame).key, frame[envelopeSize:]
	if c != nil {
		if r, dst := c.posted.take(k); r != nil {
			c.endIfDone()
			receiveWhole(r, dst, k, payload)
		} else if k.Pattern() != match.Exact {
			p.badFrame(frame)
		} else if !c.freed {
			c.storeUnexpected(p, k, payload, nil)
			return
		}
	}
	p.credit.Release(cost(len(payload)))
}

// receiveWhole completes a receive whose message is all here.
func receiveWhole(r *job.Request, dst datatype.Buffer, k match.Key, payload []byte) {
	r.Status = k.Status(len(payload))
	if len(payload) > dst.Size() {
		truncate(r, len(payload), dst)
		return
	}
	if bytes, ok := dst.Bytes(); ok { // UnpackAt, or a helper shared with TryRecv, would cost a call.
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

// handleOther takes any frame but an eager message, and reports whether it made sense.
func (p *peer) handleOther(frame []byte) bool {
	switch {
	case len(frame) >= rtsSize && kind(frame[0]) == kindRTS:
		return p.handleRTS(readEnvelope(frame), readRTS(frame), frame[rtsSize:])
	case len(frame) > dataHeaderSize && kind(frame[0]) == kindData:
		return p.handleData(readDataHeader(frame), frame[dataHeaderSize:])
	case len(frame) != controlSize:
		return false
	}
	switch c := readControl(frame); c.kind {
	case kindCTS, kindCTSStream, kindPut, kindAck:
		return p.handleReply(c)
	case kindPutDone:
		recv := p.awaiting(c.receive, c.span)
		if recv == nil || recv.address == 0 {
			return false
		}
		p.m.advanceReceive(recv, c.span.size())
	case kindCredit:
		return p.credit.Handle(credit.Signal(c.send), int(c.address))
	default:
		return false
	}
	return true
}

func (p *peer) handleRTS(e envelope, rts rtsHeader, inline []byte) bool {
	if rts.size < 0 || len(inline) > 0 && len(inline) != rts.size || e.key.Pattern() != match.Exact {
		return false
	}
	var r *job.Request
	var dst datatype.Buffer
	c := p.m.context(e.context)
	if c != nil {
		r, dst = c.posted.take(e.key)
	}
	switch {
	case r != nil:
		c.endIfDone()
		p.accept(r, dst, e.key, rts, inline)
	case c == nil || c.freed:
		p.ackAll(rts)
	default:
		c.storeUnexpected(p, e.key, inline, &rts)
		return true
	}
	if len(inline) > 0 {
		p.credit.Release(cost(len(inline)))
	}
	return true
}

// receiveStored receives a message that came before its receive.
func (m *module) receiveStored(r *job.Request, dst datatype.Buffer, msg *message) {
	if msg.Body.isRTS {
		msg.Body.peer.accept(r, dst, msg.Key, msg.Body.rts, msg.Body.payload)
	} else {
		receiveWhole(r, dst, msg.Key, msg.Body.payload)
	}
	m.release(msg)
}
