//go:build cgo && linux

package ucx

import (
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// maxArrivals bounds the work of one poll.
const maxArrivals = 256

// stashArrivals claims UCX's unexpected messages while any probe waits. It takes those of all contexts,
// as UCX would otherwise scan the rest at each poll.
func (m *module) stashArrivals() (count int) {
	for count < maxArrivals && m.probesWait() && m.claimOldest() {
		count++
	}
	return count
}

// claimOldest takes a message out of UCX's matching, and reports whether there was one.
func (m *module) claimOldest() bool {
	if m.draining {
		return false
	}
	handle, envelope, found := m.worker.Claim(0, 0)
	if !found {
		return false
	}
	id := uint32(envelope.Tag & contextMask)
	if c := m.contexts[id]; c != nil {
		c.Stash.Add(claimOf(handle, envelope))
	} else if id == signalContext {
		m.worker.RecvClaimed(nil, datatype.Ptr(&m.signals.incoming), handle, &m.signals)
	} else {
		m.drop(claimOf(handle, envelope))
	}
	return true
}

func (m *module) probesWait() bool {
	for last, c := range slices.Backward(m.watched) {
		if !c.Stash.Probes.Empty() {
			return true
		}
		c.watched, m.watched[last], m.watched = false, nil, m.watched[:last]
	}
	return false
}

func claimOf(handle ucx.Message, envelope ucx.Envelope) offload.Claim {
	source, tag := decode(envelope.Tag)
	return offload.Claim{Status: job.Status{Source: source, Tag: tag, Bytes: envelope.Length}, Handle: uint64(handle)}
}

// drop receives a message into nothing, so that its sender succeeds.
func (m *module) drop(message offload.Claim) {
	m.gate.Release(message.Source, message.Bytes)
	m.worker.RecvClaimed(nil, datatype.Buffer{}, ucx.Message(message.Handle), nil)
}

// The rest makes the module a queue.

func (m *module) Events() uint64 { return m.worker.Events() }

func (m *module) Flush() (count int) {
	for m.claimOldest() {
		count++
	}
	return count
}
