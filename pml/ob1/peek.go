package ob1

import (
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// maxPeeked is the most members whose transports are watched for a message from any source. Among more, a poll
// finds it sooner.
const maxPeeked = 16

// Peek implements pml.Peeker. Beyond the unexpected messages it sees one frame, if that is an eager message.
func (c *context) Peek(from, tag, looks int) (job.Status, pml.Peeked) {
	k := match.KeyOf(from, tag)
	if msg := c.unexpected.Find(k); msg != nil {
		return statusOf(msg), pml.Found
	}
	var frame []byte
	var visible bool
	if from == pml.AnySource {
		frame, visible = c.peekAtAny(looks)
	} else if p := c.m.peers.Get(c.world[from]); p != nil && p.peeker != nil {
		frame, visible = p.peeker.Peek(looks), true
	}
	if frame == nil && visible {
		return job.Status{}, pml.NotYet
	}
	if len(frame) >= envelopeSize && kind(frame[0]) == kindEager {
		e := readEnvelope(frame)
		if e.context == c.id && e.key.Pattern() == match.Exact && k.Covers(e.key) && (c.posted.empty() || !c.posted.wants(e.key)) {
			return e.key.Status(len(frame) - envelopeSize), pml.Found
		}
	}
	return job.Status{}, pml.Declined
}

// peekAtAny returns the next frame of some member, or nil. The members take turns, so that none starves the others.
// It gives up if one is not visible, as the poll that finds its messages must not be put off.
func (c *context) peekAtAny(looks int) (frame []byte, visible bool) {
	if len(c.world) > maxPeeked {
		return nil, false
	}
	for {
		for range c.world {
			if c.peeked++; int(c.peeked) == len(c.world) {
				c.peeked = 0
			}
			if p := c.m.peers.Get(c.world[c.peeked]); p != nil && int(c.peeked) != c.rank {
				if p.peeker == nil || p.streamer != nil && len(c.world) > 2 { // Each look at a socket is a system call.
					return nil, false
				}
				if frame := p.peeker.Peek(1); frame != nil {
					return frame, true
				}
			}
		}
		if looks -= 1 + len(c.world)/4; looks <= 0 {
			return nil, true
		}
		cpu.Pause()
	}
}
