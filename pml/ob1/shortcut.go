package ob1

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/pml"
)

// TrySend implements pml.Shortcut.
func (c *context) TrySend(src datatype.Buffer, to, tag int, mode pml.Mode) bool {
	p := c.m.peer(c.world[to])
	if src.Size() > p.eager || p.backlog.first != nil {
		return false
	}
	return p.sendEager(c.envelope(to, tag), src, mode&pml.More != 0)
}

// TryRecv implements pml.Shortcut. It takes the source's next frame straight from the transport, if
// that is an eager message which this very receive would match.
func (c *context) TryRecv(dst datatype.Buffer, from, tag, looks int) (bytes int, ok bool) {
	p, k := c.m.peers[c.world[from]], keyOf(from, tag)
	if p == nil || p.peeker == nil || !c.posted.empty() && c.posted.wants(k) || c.unexpected.find(k) != nil {
		return 0, false
	}
	frame := p.peeker.Peek(looks)
	if len(frame) < envelopeSize || kind(frame[0]) != kindEager || readEnvelope(frame) != (envelope{c.id, k}) {
		return 0, false
	}
	payload := frame[envelopeSize:]
	if len(payload) > dst.Size() {
		return 0, false
	}
	if bytes, ok := dst.Bytes(); ok {
		copy(bytes, payload)
	} else {
		dst.UnpackAt(payload, 0)
	}
	p.peeker.Consume()
	return len(payload), true
}
