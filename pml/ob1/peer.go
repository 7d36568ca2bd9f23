package ob1

import (
	"errors"
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/pml/internal/credit"
)

// A peer is another rank, or this one, and what waits to go there.
type peer struct {
	m    *module
	rank int   // It is the index in job.Env's table of processes.
	lost error // It is nil while the peer lives.

	transport *transport
	endpoint  btl.Endpoint
	streamer  btl.Streamer // These four are the endpoint again, or nil where it lacks the ability.
	peeker    btl.Peeker
	filler    btl.Filler
	copier    btl.Copier
	limits    btl.Limits

	eager   int // It is the size of the largest eager message, or -1.
	credit  credit.Account
	refused bool // The peer has refused credit, so the backlog need not wait for it.

	// These queues hold what found the endpoint full or lacks credit, and are sent in this order. Small
	// messages may thus pass the data of a large one, but never its RTS.
	controls  []control
	backlog   container.Queue[send]
	outgoing  container.Queue[piece]
	streaming int // The transport has borrowed this many bytes of the first outgoing piece.

	landing     *receive // The transport is reading a streamed body into this receive.
	landingSize int
}

func (m *module) peer(rank int) *peer {
	if rank >= len(m.peers) || m.peers[rank] == nil {
		m.connect(rank)
	}
	return m.peers[rank]
}

func (m *module) addPeer(rank int) *peer {
	p := &peer{m: m, rank: rank, endpoint: noRoute{}, eager: -1}
	m.peers.Set(rank, p)
	m.ledger.Open(&p.credit, p, rank)
	return p
}

func (m *module) connect(rank int) {
	p := m.addPeer(rank)
	var tried []string
	for _, t := range m.transports {
		endpoint, limits, ok := t.module.Connect(rank)
		if !ok {
			tried = append(tried, t.name)
			continue
		}
		btl.Framework.Logf(m.params, 10, "rank %d on %s is reached by %s", rank, m.env.Host(rank), t.name)
		p.transport, p.endpoint, p.limits = t, endpoint, limits
		p.streamer, _ = endpoint.(btl.Streamer)
		p.peeker, _ = endpoint.(btl.Peeker)
		p.filler, _ = endpoint.(btl.Filler)
		p.copier, _ = endpoint.(btl.Copier)
		if m.buffered {
			p.eager = min(limits.Eager, limits.MaxFrame-rtsSize)
		}
		return
	}
	m.env.Fail(rank, fmt.Errorf("unreachable from rank %d on %s by btl %s: add a transport that reaches it, such as tcp, to --mca btl",
		m.env.Rank(), m.env.Host(m.env.Rank()), strings.Join(tried, ", ")))
}

// noRoute is the endpoint of a peer that is lost, or that nothing reaches.
type noRoute struct{}

func (noRoute) Reserve(int) []byte { return nil }
func (noRoute) Commit(bool)        {}

// Signal implements credit.Peer.
func (p *peer) Signal(s credit.Signal, amount int) {
	p.sendControl(control{kind: kindCredit, send: uint64(s), address: uint64(amount)})
}

// Resume implements credit.Peer.
func (p *peer) Resume(refused bool) {
	p.refused = refused
	p.flush()
}

// sendControl sends c now or when there is room.
func (p *peer) sendControl(c control) {
	if len(p.controls) > 0 || !p.trySendControl(&c) {
		p.controls = append(p.controls, c)
	}
}

func (p *peer) trySendControl(c *control) bool {
	frame := p.endpoint.Reserve(controlSize)
	if frame == nil {
		return false
	}
	c.put(frame)
	p.endpoint.Commit(false)
	return true
}

// Writable implements btl.Sink.
func (m *module) Writable(rank int) {
	if p := m.peers.Get(rank); p != nil {
		p.flush()
	}
}

// flush sends what waits, until the endpoint is full.
func (p *peer) flush() {
	for ; len(p.controls) > 0; p.controls = p.controls[1:] {
		if !p.trySendControl(&p.controls[0]) {
			return
		}
	}
	for p.backlog.First != nil {
		s := p.backlog.First.Item
		if p.awaitsCredit(s) {
			break
		}
		started, finished := p.sendEnvelope(s, s.node.Next != nil)
		if !started {
			return
		}
		p.backlog.Remove(&s.node)
		if finished {
			p.m.finishSend(s, nil)
		}
	}
	p.refused = false
	p.sendOutgoing()
}

var errBadFrame = errors.New("it sent a frame that makes no sense")

func (p *peer) badFrame(frame []byte) {
	p.m.env.Fail(p.rank, fmt.Errorf("%w: % x", errBadFrame, frame[:min(len(frame), controlSize)]))
}
