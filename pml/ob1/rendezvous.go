package ob1

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// A receive has matched an RTS, and waits for the data.
type receive struct {
	id        uint64
	request   *job.Request
	dst       datatype.Buffer
	peer      *peer
	size      int
	remaining int    // This many bytes have yet to arrive.
	address   uint64 // The peer may write to dst at this address, unless it is 0.
	chosen    bool   // The transport's protocolChooser must be told when it ends.
	batch     *batch // It is nil if there was no choice.
	bypasses  bool   // Frames are copied to dst past the caches, which saves fetching its old content.
}

// ackAll completes the sender of a message whose data is not wanted, or no longer.
func (p *peer) ackAll(rts rtsHeader) {
	p.sendControl(control{kind: kindAck, send: rts.send, span: span{0, rts.size}})
}

// accept answers an RTS that a receive has matched.
func (p *peer) accept(r *job.Request, dst datatype.Buffer, k match.Key, rts rtsHeader, inline []byte) {
	r.Status = k.Status(rts.size)
	switch {
	case len(inline) == rts.size:
		p.ackAll(rts)
		receiveWhole(r, dst, k, inline)
		return
	case rts.size > dst.Size():
		p.ackAll(rts)
		truncate(r, rts.size, dst)
		return
	case p.lost != nil:
		r.Complete(p.lost)
		return
	}

	recv, id := p.m.receives.Get()
	*recv = receive{id: id, request: r, dst: dst, peer: p, size: rts.size, remaining: rts.size}
	bytes, contiguous := dst.Bytes()
	protocol := btl.WayPipelined
	if contiguous && rts.address != 0 && p.canCopy() {
		// Promoting the many buffers of a long burst would take a core from it for longer than it could repay.
		promoted := p.m.arriving < longestHead && p.m.promoter.Use(bytes)
		protocol, recv.chosen = p.transport.chooser.start(recv, p.limits.Ways, p.m.sends.InUse() > 0, promoted), true
	}
	p.m.arriving += rts.size
	recv.bypasses = contiguous && p.m.arriving >= outgrowsCaches
	half := rts.size / 2 &^ (pageSize - 1)
	switch {
	case protocol == btl.WayPipelined:
		p.sendCTS(recv, rts.send, span{0, rts.size})
	case protocol == btl.WaySplit && half > 0:
		// Each rank takes the same half in both directions, so data that goes back and forth stays in
		// one core's cache.
		ours, theirs := span{0, half}, span{half, rts.size}
		if p.rank < p.m.env.Rank() {
			ours, theirs = theirs, ours
		}
		recv.address = p.copier.Expose(bytes, true)
		p.sendControl(control{kind: kindPut, send: rts.send, receive: recv.id, span: theirs, address: recv.address})
		p.m.queueCopy(p.m.incomingPiece(recv, rts, ours))
	default:
		p.m.queueCopy(p.m.incomingPiece(recv, rts, span{0, rts.size}))
	}
}

const pageSize = 4096

func (p *peer) sendCTS(recv *receive, send uint64, s span) {
	c := control{kind: kindCTS, send: send, receive: recv.id, span: s}
	if _, contiguous := recv.dst.Bytes(); contiguous {
		c.kind = kindCTSStream
	}
	p.sendControl(c)
}

// awaiting returns the receive that a peer names, if it does await that span from the peer.
func (p *peer) awaiting(id uint64, s span) *receive {
	recv := p.m.receives.Find(id)
	if recv == nil || recv.peer != p || !s.within(recv.size) || s.size() > recv.remaining {
		return nil
	}
	return recv
}

// advanceReceive notes that n more bytes of a rendezvous are in place.
func (m *module) advanceReceive(recv *receive, n int) {
	if recv.remaining -= n; recv.remaining == 0 {
		m.finishReceive(recv, nil)
	}
}

func (m *module) finishReceive(recv *receive, err error) {
	p, r := recv.peer, recv.request
	if recv.address != 0 {
		p.copier.Withdraw(recv.address, true)
	}
	if recv.chosen {
		p.transport.chooser.finish(recv, m.sends.InUse() > 0)
	}
	m.arriving -= recv.size
	m.receives.Put(recv.id)
	*recv = receive{}
	r.Complete(err)
}
