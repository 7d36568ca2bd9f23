package cm

import (
	"fmt"

	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
)

// NewContext counts through all 32 bits, however few contexts the MTL allows at once. So a message
// that is still on its way to a freed context cannot meet a new one with the same id.
func (m *module) NewContext() (pml.Context, error) {
	if len(m.contexts) >= m.limits.Contexts {
		return nil, fmt.Errorf("all %d communication contexts of mtl/%s are in use; free some communicators or windows",
			m.limits.Contexts, m.mtlName)
	}
	id := m.nextID
	for m.contexts[id] != nil {
		id++
	}
	m.nextID, m.contexts[id] = id+1, &context{module: m, id: id}
	return m.contexts[id], nil
}

// Unexpected implements mtl.Sink.
func (m *module) Unexpected(id uint32) {
	if c := m.contexts[id]; c == nil || c.freed {
		m.markStale(id)
	}
}

func (m *module) markStale(id uint32) {
	if n := len(m.stale); n == 0 || m.stale[n-1] != id {
		m.stale = append(m.stale, id)
	}
}

// Poll drops the messages of freed contexts, by receiving them into nothing. The MTL would keep them
// for ever, and their senders might wait as long.
func (m *module) Poll() (dropped int) {
	for len(m.stale) > 0 && m.engine.Err() == nil {
		last := len(m.stale) - 1
		id := m.stale[last]
		m.stale = m.stale[:last]
		for m.dropOne(id) {
			dropped++
		}
	}
	return dropped
}

func (m *module) dropOne(id uint32) bool {
	op := m.newOperation()
	op.Context = id
	if !m.mtl.Probe(&op.Request, mtl.AnySource|mtl.EveryTag, true) {
		m.release(op)
		return false
	}
	m.mtl.RecvClaimed(&op.Request)
	return true
}

// Arm implements job.Source.
func (m *module) Arm() (fd int, idle bool) { return -1, len(m.stale) == 0 }
