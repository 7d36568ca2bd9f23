package ob1

import (
	"github.com/starling-mpi/starling/internal/sys/sizeclass"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// A message has arrived before its receive.
type message = match.Message[stored]

// stored is what is kept of a message: its data, its RTS, or both.
type stored struct {
	peer    *peer
	payload []byte
	isRTS   bool
	rts     rtsHeader
}

func statusOf(msg *message) job.Status {
	if msg.Body.isRTS {
		return msg.Key.Status(msg.Body.rts.size)
	}
	return msg.Key.Status(len(msg.Body.payload))
}

// cost is about the memory that a message with this payload takes, its share of the hash table
// included. An eager message takes that much credit, and so does an RTS with inline data.
func cost(payload int) int { return 272 + sizeclass.Round(payload) }

// storeUnexpected copies a message out of its frame, and keeps it for a receive. rts is nil if it is eager.
func (c *context) storeUnexpected(from *peer, k match.Key, payload []byte, rts *rtsHeader) {
	capacity := sizeclass.Round(len(payload))
	msg, ok := c.m.spare.Get(capacity)
	if !ok {
		msg = &message{Body: stored{payload: make([]byte, 0, capacity)}}
	}
	body := &msg.Body
	msg.Key, body.peer, body.payload, body.isRTS = k, from, append(body.payload[:0], payload...), rts != nil
	if rts != nil {
		body.rts = *rts
	}
	c.unexpected.Add(msg)
	if !c.probes.Empty() {
		c.unexpected.Announce(k, &c.probes)
	}
}

// release recycles a message that has been received or dropped.
func (m *module) release(msg *message) {
	body := &msg.Body
	if !body.isRTS || len(body.payload) > 0 {
		body.peer.credit.Release(cost(len(body.payload)))
	}
	m.spare.Put(cap(body.payload), msg)
}
