package vader

// An endpoint is the ring to a peer, and a view of the ring from it.
type endpoint struct {
	writer
	m       *module
	peer    int
	control controlBlock // the peer's
	inbound *reader

	inboundSeen uint32 // inbound frames at the last Commit; frames with no answer between them are a burst
	prefetched  int    // cells, from the next one on

	blocked       bool
	blockedCredit uint64 // what the ring's credit was then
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
	lookahead   = 10 // it takes about this many small frames to fetch a line from a distant core
	maxPrefetch = 32 << 10
)

func (e *endpoint) Commit(bool) {
	e.publish()
	if e.inboundSeen != e.inbound.at.frames {
		e.inboundSeen, e.prefetched = e.inbound.at.frames, 0
		if e.reserved > inlineSize && e.reserved <= maxPrefetch {
			e.prefetchData()
		}
	} else { // fetching cells pays only in a burst: otherwise the reader takes them back first
		for ahead := e.prefetched; ahead <= lookahead; ahead++ {
			e.prefetch(ahead)
		}
		e.prefetched = lookahead
	}
	if e.control.disarm() {
		e.m.env.Ring(e.peer)
	}
}

func (e *endpoint) Peek(looks int) []byte { return e.inbound.peek(looks) }

func (e *endpoint) Consume() {
	if e.inbound.consume() {
		e.m.makeRoom(e.inbound)
	}
}
