package psm2

import (
	"fmt"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

func (e *Endpoint) startSend(r *Request, flags Flags) {
	to := r.status.Peer
	h := header{kind: eager, tag: r.status.Tag, length: len(r.data)}
	if flags&Sync != 0 || h.length > to.eagerLimit {
		to.lastID++
		h.kind, h.id = rts, to.lastID
		to.awaitingCTS[h.id] = r
	}
	p := e.newPacket(h, to, r)
	p.more = flags&More != 0
	e.transmit(p)
}

// progress acts on all that has arrived, and on the delayed packets that are due.
func (e *Endpoint) progress() {
	if e.delays.active() && e.engine.Err() == nil {
		e.releaseDue()
	}
	for e.inbox.first != nil && e.engine.Err() == nil {
		p := e.inbox.pop()
		switch p.kind {
		case eager, rts:
			e.match(p)
			continue
		case cts:
			e.handleCTS(p)
		case bulk, bulkSent:
			e.complete(p.request)
		case linkReady:
			e.flush(p.peer)
		}
		e.freePacket(p)
	}
}

// match gives a message to the oldest receive that takes it, or else keeps it.
func (e *Endpoint) match(p *packet) {
	key := wordOf(p.tag, p.peer.rank)
	if r := e.posted.find(key); r != nil {
		e.posted.remove(r)
		cut := p.kind == rts
		e.receive(r, p)
		if cut {
			r.status.Length = r.status.Delivered
		}
		return
	}
	r := e.requests.get()
	r.state, r.key, r.packet = waiting, key, p
	r.status = Status{Tag: p.tag, Peer: p.peer, Length: p.length}
	e.unexpected.add(r)
	e.onUnexpected(p.tag)
}

// receiveWaiting turns a message that has left the unexpected queue into its own receive.
func (e *Endpoint) receiveWaiting(r *Request, data []byte, context any) *Request {
	p := r.packet
	r.packet, r.data, r.status.Context = nil, data, context
	e.receive(r, p)
	return r
}

// receive uses up the packet of a message that has been matched.
func (e *Endpoint) receive(r *Request, p *packet) {
	n := min(p.length, len(r.data))
	r.state, r.data = moving, r.data[:n]
	r.status = Status{Tag: p.tag, Peer: p.peer, Length: p.length, Delivered: n, Lost: p.length - n, Context: r.status.Context}
	if p.kind == eager {
		copy(r.data, p.payload)
		e.complete(r)
		e.freePacket(p)
		return
	}
	switch {
	case n == 0:
		e.complete(r)
	case p.peer.awaitingBulk[p.id] != nil:
		e.env.Fail(p.peer.rank, fmt.Errorf("it sent RTS %d twice", p.id))
	default:
		p.peer.awaitingBulk[p.id] = r
	}
	p.header = header{kind: cts, length: n, id: p.id}
	e.transmit(p)
}

// handleCTS sends as much of a message as its receiver wants.
func (e *Endpoint) handleCTS(p *packet) {
	r := p.peer.awaitingCTS[p.id]
	if r == nil || p.length > len(r.data) {
		e.env.Fail(p.peer.rank, fmt.Errorf("it asked for %d bytes of RTS %d, which has fewer or was never sent", p.length, p.id))
		return
	}
	delete(p.peer.awaitingCTS, p.id)
	if p.length == 0 {
		e.complete(r)
		return
	}
	e.transmit(e.newPacket(header{kind: bulk, length: p.length, id: p.id}, p.peer, r))
}

// loopBack carries a packet from this rank to itself.
func (e *Endpoint) loopBack(p *packet) {
	send := p.request
	p.request = nil
	switch p.kind {
	case eager:
		p.payload = e.buffers.clone(send.data)
		e.complete(send)
	case bulk:
		p.request = p.peer.awaitingBulk[p.id]
		delete(p.peer.awaitingBulk, p.id)
		cpu.CopyPreemptible(p.request.data, send.data)
		e.complete(send)
	default:
	}
	e.inbox.push(p)
}
