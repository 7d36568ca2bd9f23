package psm2

import (
	"errors"
	"fmt"
	"time"
)

// A link is the part of a tcp.Link that sends.
type link interface {
	Reserve(n int) []byte
	Commit(more bool)
	Stream(body []byte)
}

// A Peer is the address of an endpoint.
type Peer struct {
	rank       int
	eagerLimit int

	link    link        // It is nil until a packet goes there.
	backlog packetQueue // These packets wait for the link.
	leaving *packet     // The link is streaming this bulk.

	lastID       uint64
	awaitingCTS  map[uint64]*Request // These are sends, by the id of their RTS.
	awaitingBulk map[uint64]*Request // These are receives, by the id of the RTS that they matched.

	landing      *packet // This bulk is coming in.
	landingSince time.Duration
}

func (e *Endpoint) peer(rank int) *Peer {
	if p := e.peers.Get(rank); p != nil {
		return p
	}
	p := &Peer{
		rank:         rank,
		eagerLimit:   EagerBetweenNodes,
		awaitingCTS:  map[uint64]*Request{},
		awaitingBulk: map[uint64]*Request{},
	}
	if e.env.Node(rank) == e.env.Node(e.env.Rank()) {
		p.eagerLimit = EagerWithinNode
	}
	e.peers.Set(rank, p)
	return p
}

// transmit takes over a packet, and sends it when its turn comes.
func (e *Endpoint) transmit(p *packet) {
	if p.peer.rank == e.env.Rank() {
		e.loopBack(p)
	} else if !e.delays.holdOutgoing(p) {
		e.depart(p)
	}
}

func (e *Endpoint) depart(p *packet) {
	to := p.peer
	if to.link == nil {
		if e.dial == nil {
			e.env.Fail(to.rank, errors.New("a job of one rank has no port on the PSM2 fabric; use --mca pml ob1"))
			return
		}
		to.link = e.dial(to.rank)
	}
	if to.backlog.push(p); to.backlog.first == p {
		e.flush(to)
	}
}

// flush moves the backlog onto the link, until that is full.
func (e *Endpoint) flush(to *Peer) {
	for to.backlog.first != nil {
		frame := to.link.Reserve(headerSize + to.backlog.first.payloadSize())
		if frame == nil {
			return
		}
		p := to.backlog.pop()
		p.encode(frame)
		switch p.kind {
		case bulk:
			to.leaving = p
			to.link.Stream(p.request.data[:p.length])
			continue
		case eager:
			copy(frame[headerSize:], p.request.data)
			e.complete(p.request)
		default:
		}
		to.link.Commit(p.more || to.backlog.first != nil)
		e.freePacket(p)
	}
}

// An adapter plays the network card. It is the tcp.Sink of an Endpoint.
type adapter struct{ *Endpoint }

func (a adapter) Deliver(rank int, frame []byte) {
	h, payload, err := decode(frame)
	if err == nil && h.kind == bulk {
		err = errors.New("it sent the head of a rendezvous without the data")
	}
	if err != nil {
		a.env.Fail(rank, err)
		return
	}
	p := a.newPacket(h, a.peer(rank), nil)
	p.payload = a.buffers.clone(payload)
	a.arrive(p, a.delays.now())
}

func (a adapter) Land(rank int, head []byte, n int) []byte {
	from := a.peer(rank)
	h, _, err := decode(head)
	r := from.awaitingBulk[h.id]
	if err == nil && (h.kind != bulk || r == nil || h.length != n || len(r.data) != n) {
		err = fmt.Errorf("it sent %d bytes for RTS %d, which no receive waits for", n, h.id)
	}
	if err != nil {
		a.env.Fail(rank, err)
		return nil
	}
	delete(from.awaitingBulk, h.id)
	from.landing, from.landingSince = a.newPacket(h, from, r), a.delays.now()
	return r.data
}

func (a adapter) Landed(rank int) {
	from := a.peer(rank)
	a.arrive(from.landing, from.landingSince)
	from.landing = nil
}

func (a adapter) arrive(p *packet, since time.Duration) {
	if !a.delays.holdIncoming(p, since) {
		a.inbox.push(p)
	}
}

func (a adapter) Writable(rank int) {
	a.inbox.push(a.newPacket(header{kind: linkReady}, a.peer(rank), nil))
}

func (a adapter) Streamed(rank int) {
	to := a.peer(rank)
	to.leaving.kind = bulkSent
	a.inbox.push(to.leaving)
	to.leaving = nil
	a.Writable(rank)
}
