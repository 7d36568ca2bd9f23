package ob1

import (
	"slices"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
)

// Disconnect makes the module a pml.Survivor.
func (m *module) Disconnect(loss job.Loss) {
	for _, t := range m.transports {
		survivor, ok := t.module.(btl.Survivor)
		if !ok { // It may still hold the buffers of the operations that would fail.
			m.engine.Stop(loss.Err)
			return
		}
		survivor.Disconnect(loss.Process)
	}
	p := m.peers.Get(loss.Process)
	if p == nil {
		p = m.addPeer(loss.Process)
	}
	p.lost, m.anyLost = loss.Err, true
	p.endpoint, p.peeker, p.eager = noRoute{}, nil, -1
	p.credit.Close()
	p.failTransfers()
	for _, c := range m.contexts {
		if from := slices.Index(c.world, p.rank); from >= 0 {
			c.failReceives(from, p.lost)
		}
	}
}

// failTransfers ends the sends to a lost peer, and the receives that have matched its messages.
func (p *peer) failTransfers() {
	m := p.m
	for n := m.copies.First; n != nil; {
		w := n.Item
		if n = n.Next; w.send != nil && w.send.peer == p || w.receive != nil && w.receive.peer == p {
			m.copies.Remove(&w.node)
			m.pieces.Put(w.id)
		}
	}
	for n := p.outgoing.First; n != nil; n = n.Next {
		m.pieces.Put(n.Item.id)
	}
	p.controls, p.backlog, p.outgoing = nil, container.Queue[send]{}, container.Queue[piece]{}
	for _, s := range m.sends.All {
		if s.peer == p {
			m.finishSend(s, p.lost)
		}
	}
	for _, recv := range m.receives.All {
		if recv.peer == p {
			m.finishReceive(recv, p.lost)
		}
	}
}

// failReceives ends the posted receives and the probes that only a lost member could match.
func (c *context) failReceives(from int, err error) {
	for _, r := range c.posted.from(from) {
		c.posted.withdraw(r)
		r.Source = from
		r.Complete(err)
	}
	c.probes.Fail(from, err)
	c.endIfDone()
}

// failIfLost completes r, and reports that, if no more messages can come from its source.
func (c *context) failIfLost(r *job.Request, from int) bool {
	if from < 0 {
		return false
	}
	p := c.m.peers.Get(c.world[from])
	if p == nil || p.lost == nil {
		return false
	}
	r.Source = from
	r.Complete(p.lost)
	return true
}
