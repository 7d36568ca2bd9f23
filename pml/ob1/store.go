package ob1

import (
	"math/bits"

	"github.com/starling-mpi/starling/job"
)

// A message has arrived before its receive.
type message struct {
	entries [patterns]entry[message]
	key     key
	order   uint64
	peer    *peer
	payload []byte // its capacity is a power of two, or 0
	offered bool
	offer   offer
}

func (msg *message) status() job.Status {
	if msg.offered {
		return msg.key.status(msg.offer.size)
	}
	return msg.key.status(len(msg.payload))
}

// cost is about the memory that a message takes, its share of the hash table included.
func (msg *message) cost() int { return 256 + cap(msg.payload) }

// A store accounts for unexpected messages, and recycles their memory.
//
// A receiver cannot refuse frames, as the one that it waits for may be behind them. So it asks its
// senders to pause: they then send only offers, and a blocking send waits for its receive.
type store struct {
	limit  int
	held   int
	paused []*peer

	spare     [bits.UintSize][]*message // by the bit length of their capacity
	spareCost int
}

const (
	minPayload   = 64
	maxSpareCost = 16 << 20
)

// hold copies a message out of its frame.
func (m *module) hold(from *peer, k key, payload []byte) *message {
	s := &m.store
	msg := s.take(len(payload))
	m.order++
	msg.key, msg.order, msg.peer, msg.offered = k, m.order, from, false
	msg.payload = append(msg.payload[:0], payload...)

	// The other half is for what is already on its way, which in socket buffers can be megabytes a peer.
	if s.held += msg.cost(); s.held > s.limit/2 && !from.toldToPause {
		from.toldToPause = true
		s.paused = append(s.paused, from)
		from.sendControl(control{kind: kindPause})
	}
	return msg
}

func (s *store) take(size int) *message {
	capacity := 0
	if size > 0 {
		capacity = 1 << bits.Len(uint(max(size, minPayload)-1))
	}
	spare := &s.spare[bits.Len(uint(capacity))]
	if last := len(*spare) - 1; last >= 0 {
		msg := (*spare)[last]
		(*spare)[last], *spare = nil, (*spare)[:last]
		s.spareCost -= msg.cost()
		return msg
	}
	msg := &message{payload: make([]byte, 0, capacity)}
	for p := range msg.entries {
		msg.entries[p].item = msg
	}
	return msg
}

// release undoes hold.
func (m *module) release(msg *message) {
	s := &m.store
	s.held -= msg.cost()
	if s.spareCost < maxSpareCost {
		spare := &s.spare[bits.Len(uint(cap(msg.payload)))]
		*spare = append(*spare, msg)
		s.spareCost += msg.cost()
	}
	if len(s.paused) > 0 && s.held < s.limit/4 {
		for _, p := range s.paused {
			p.toldToPause = false
			p.sendControl(control{kind: kindResume})
		}
		s.paused = s.paused[:0]
	}
}
