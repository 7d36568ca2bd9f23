//go:build cgo && linux

package ucx

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// The module's exported methods here make it an offload.Fabric.

// Cost follows the resident memory of UCX 1.13 and later, whose buffers have three sizes: 64 bytes and
// 1 KiB with a header, and a transport's whole segment of about 8 KiB. It allows for a place in a stash.
func (*module) Cost(size int) int {
	switch {
	case size <= 48:
		return 384
	case size <= 80:
		return 1344
	}
	return 7<<10 + size + size/4
}

const minPromoted = 64 << 10

func (m *module) Transmit(s offload.Send) {
	// Within a node, UCX's receiver copies a long message out of this process.
	if bytes, ok := s.Src.Bytes(); ok && len(bytes) >= minPromoted && m.env.Node(s.Peer) == m.env.Node(m.env.Rank()) {
		m.promoter.Use(bytes)
	}
	m.worker.Send(s.Request, s.Src, s.Peer, encode(s.Context, s.Source, s.Tag), s.Mode)
}

// Signal can reuse its buffer, as the worker copies a short message at once.
func (m *module) Signal(peer int, s offload.Signal) {
	m.signals.outgoing = s
	m.worker.Send(nil, datatype.Ptr(&m.signals.outgoing), peer, signalContext, 0)
}

func (m *module) DropStale() {
	m.ids.swept = false // UCX counts no event for a message from this rank itself.
	m.ids.sweep()
}

// signals receives the messages about credit. Their tags name no source, as a receive with a wildcard
// would slow down the matching of all others.
type signals struct {
	gate               *offload.Gate
	incoming, outgoing offload.Signal
	request            job.Request // It is never completed.
	listening          bool        // A receive is posted, or the worker takes no more.
}

func (m *module) listen() {
	m.signals.listening = true
	m.worker.Listen(&m.signals.request, datatype.Ptr(&m.signals.incoming), signalContext, &m.signals)
}

// Received implements ucx.Receiver. r is nil for a signal that was claimed.
func (s *signals) Received(r *job.Request, _ ucx.Envelope, _ int, err error) {
	if err == nil {
		s.gate.Signaled(s.incoming)
		s.listening = s.listening && r == nil
	}
}
