package vader

import "github.com/starling-mpi/starling/internal/sys/cpu"

// An endpoint is the ring to a peer, and a view of the ring from it.
type endpoint struct {
	writer
	m       *module
	peer    int
	control *controlBlock // It is the peer's.
	inbound *reader
	peeked  int // It is the size of the frame that Peek has shown.

	inboundSeen uint32 // This many frames had come at the last Commit. Frames with no answer between them are a burst.
	prefetched  int    // This many cells have been prefetched, from the next one on.

	blocked       bool
	blockedCredit uint64 // The ring had this credit when it was found full.
	process       process
}

func (e *endpoint) Reserve(n int) []byte {
	frame := e.reserve(n)
	if frame == nil && !e.blocked {
		e.blocked, e.blockedCredit = true, e.knownCredit
		e.m.blocked = append(e.m.blocked, e)
	}
	return frame
}

func (e *endpoint) hasNewCredit() bool { return e.credit.Load() != e.blockedCredit }

const (
	lookahead   = 10 // It takes about this many small frames to fetch a line from a distant core.
	maxPrefetch = 32 << 10
)

func (e *endpoint) Commit(bool) {
	e.publish()
	if e.inboundSeen != e.inbound.at.frames {
		e.inboundSeen, e.prefetched = e.inbound.at.frames, 0
		if e.reserved > inlineSize && e.reserved <= maxPrefetch {
			e.prefetchData()
		}
	} else { // Fetching cells pays only in a burst: otherwise the reader takes them back first.
		for ahead := e.prefetched; ahead <= lookahead; ahead++ {
			e.prefetch(ahead)
		}
		e.prefetched = lookahead
	}
	if e.control.disarm() {
		e.m.env.Ring(e.peer)
	}
}

func (e *endpoint) Peek(looks int) []byte {
	r := e.inbound
	h, ok := r.next()
	for ; !ok && looks > 1; looks-- {
		cpu.Pause()
		h, ok = r.next()
	}
	if !ok || r.peers[h.writer()] != e.peer {
		return nil
	}
	e.peeked = h.size()
	return r.frame(r.at, e.peeked)
}

func (e *endpoint) Consume() {
	if e.inbound.consume(e.peeked) {
		e.m.makeRoom(e.inbound)
	}
}
