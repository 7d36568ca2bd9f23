package vader

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// An endpoint is the ring to a peer, and a view of the ring from it.
type endpoint struct {
	writer
	filler
	m       *module
	peer    int
	control *controlBlock // It is the peer's.
	inbound *reader

	inboundSeen uint32 // This many frames had come at the last Commit.
	unanswered  int    // So many have been sent since one came.

	blocked       bool
	blockedCredit uint64 // The ring had this credit when it was found full.
	process       process
}

func (e *endpoint) Reserve(n int) []byte {
	if n <= inlineSize && e.freeCells > 0 {
		return e.reserveInline(n)
	}
	frame := e.reserve(n)
	if frame == nil && !e.blocked {
		e.blocked, e.blockedCredit = true, e.knownCredit
		e.m.blocked = append(e.m.blocked, e)
	}
	return frame
}

func (e *endpoint) hasNewCredit() bool { return e.credit.Load() != e.blockedCredit }

// Fewer frames in a row gain nothing from prefetched cells: the reader takes them back first.
const minBurst = 5

func (e *endpoint) Commit(more bool) {
	e.publish()
	if e.inboundSeen != e.inbound.at.frames {
		e.inboundSeen, e.unanswered = e.inbound.at.frames, 0
	}
	switch e.unanswered++; {
	case e.unanswered >= minBurst:
		e.prefetchCell()
	case e.unanswered == 1 && !more && e.header.size() > inlineSize && e.header.size() < btl.MinFill:
		e.prefetchData()
	}
	if e.control.disarm() {
		e.m.env.Ring(e.peer)
	}
}

func (e *endpoint) Peek(looks int) []byte {
	for ; looks > 1 && !e.inbound.ready(); looks-- {
		cpu.Pause()
	}
	if frame, peer := e.inbound.peek(); peer == e.peer {
		return frame
	}
	return nil
}

func (e *endpoint) Consume() {
	if e.inbound.consume() {
		e.m.makeRoom(e.inbound)
	}
}
