package vader

import "github.com/starling-mpi/starling/internal/sys/cpu"

// An endpoint is the ring to a peer, and a view of the ring from it.
type endpoint struct {
	writer
	filler
	m       *module
	peer    int
	control *controlBlock // It is the peer's.
	inbound *reader

	// A run is the frames that are sent while none comes.
	run, lastRun int
	inboundSeen  uint32 // This many frames had come at the last Commit.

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

func (e *endpoint) Commit(more bool) {
	if e.inboundSeen != e.inbound.at.frames {
		e.inboundSeen, e.lastRun, e.run = e.inbound.at.frames, e.run, 0
	}
	if e.run++; e.run < min(e.lastRun, minBurst) { // Another is likely to follow, so its misses may overlap with this one's.
		e.prefetchCell(1)
		e.prefetchData()
	}
	e.publish()
	if e.run >= minBurst {
		e.prefetchCell(burstLookahead)
	} else if e.run == 1 && !more { // These overlap with the wait for an answer.
		e.prefetchData()
	}
	if e.control.disarm() {
		e.m.env.Ring(e.peer)
	}
}

func (e *endpoint) Peek(looks int) []byte {
	for ; looks > 1 && !e.inbound.ready(); looks-- {
		e.inbound.watchData()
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
