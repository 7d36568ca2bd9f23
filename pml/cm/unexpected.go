package cm

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// Unexpected implements mtl.Sink.
func (m *module) Unexpected(id uint32) {
	if c := m.contexts[id]; id != signalContext && (c == nil || c.freed || !c.Stash.Probes.Empty()) {
		m.notice(id)
	}
}

func (m *module) notice(id uint32) {
	if n := len(m.noticed); n == 0 || m.noticed[n-1] != id {
		m.noticed = append(m.noticed, id)
	}
}

// Poll implements job.Source.
func (m *module) Poll() (events int) {
	if m.idle() {
		return 0
	}
	m.listen()
	return m.claimNoticed() + m.gate.Poll() + m.advanceStaging()
}

// Arm implements job.Source.
func (m *module) Arm() (fd int, idle bool) { return -1, m.idle() }

func (m *module) idle() bool {
	return m.listening && len(m.noticed)+len(m.packing)+len(m.unpacking) == 0 && m.gate.Idle()
}

// claimNoticed stashes the messages of contexts in which probes wait. It drops those of freed contexts,
// which the MTL would keep for ever, while their senders might wait as long.
func (m *module) claimNoticed() (count int) {
	for len(m.noticed) > 0 && m.engine.Err() == nil {
		last := len(m.noticed) - 1
		id := m.noticed[last]
		m.noticed = m.noticed[:last]
		for m.claimOne(id) {
			count++
		}
	}
	return count
}

func (m *module) claimOne(id uint32) bool {
	c := m.contexts[id]
	stale := c == nil || c.freed
	if !stale && c.Stash.Probes.Empty() {
		return false
	}
	op := m.newOperation()
	op.Context = id
	if !m.mtl.Probe(&op.Request, mtl.AnySource|mtl.EveryTag, true) {
		m.release(op)
		return false
	}
	if stale {
		m.drop(op.claim())
	} else {
		c.Stash.Add(op.claim())
	}
	return true
}

func (op *operation) claim() offload.Claim {
	return offload.Claim{Status: job.Status{Source: op.Source, Tag: op.Tag, Bytes: op.Length}, Handle: op.handle}
}

// drop receives a message into nothing.
func (m *module) drop(message offload.Claim) {
	op := m.operations.All[message.Handle]
	op.receiving = true
	m.mtl.RecvClaimed(&op.Request)
}
