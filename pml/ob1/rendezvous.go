package ob1

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// A receive has matched an offer, and waits for the data.
type receive struct {
	id      uint64
	request *job.Request
	dst     datatype.Buffer
	peer    *peer
	size    int
	missing int    // bytes yet to arrive
	address uint64 // of dst, while it is exposed
	raced   bool   // the transport's wayChooser knows of it
}

// decline completes the sender of a message whose data is not wanted, or no longer.
func (p *peer) decline(o offer) {
	p.sendControl(control{kind: kindTaken, send: o.send, span: span{0, o.size}})
}

// accept answers an offer that a receive has matched.
func (p *peer) accept(r *job.Request, dst datatype.Buffer, k match.Key, o offer, enclosed []byte) {
	r.Status = k.Status(o.size)
	switch {
	case len(enclosed) == o.size:
		p.decline(o)
		receiveWhole(r, dst, k, enclosed)
		return
	case o.size > dst.Size():
		p.decline(o)
		truncate(r, o.size, dst)
		return
	}

	recv, id := p.m.receives.get()
	*recv = receive{id: id, request: r, dst: dst, peer: p, size: o.size, missing: o.size}
	bytes, contiguous := dst.Bytes()
	way := btl.WayPipelined
	if contiguous && o.address != 0 && p.canCopy() {
		promoted := p.m.promoter.Use(bytes)
		way, recv.raced = p.transport.ways.start(recv, p.limits.Ways, p.m.sends.inUse() > 0, promoted), true
	}
	half := o.size / 2 &^ (pageSize - 1)
	switch {
	case way == btl.WayPipelined:
		p.askForFrames(recv, o.send, span{0, o.size})
	case way == btl.WaySplit && half > 0:
		// Each rank takes the same half in both directions, so data that goes back and forth stays in
		// one core's cache.
		ours, theirs := span{0, half}, span{half, o.size}
		if p.rank < p.m.env.Rank() {
			ours, theirs = theirs, ours
		}
		recv.address = p.copier.Expose(bytes, true)
		p.sendControl(control{kind: kindPush, send: o.send, receive: recv.id, span: theirs, address: recv.address})
		p.m.queueCopy(p.m.incomingPiece(recv, o, ours))
	default:
		p.m.queueCopy(p.m.incomingPiece(recv, o, span{0, o.size}))
	}
}

const pageSize = 4096

func (p *peer) askForFrames(recv *receive, send uint64, s span) {
	c := control{kind: kindSend, send: send, receive: recv.id, span: s}
	if _, contiguous := recv.dst.Bytes(); contiguous {
		c.kind = kindStream
	}
	p.sendControl(c)
}

// awaiting returns the receive that a peer names, if it does await that span from the peer.
func (p *peer) awaiting(id uint64, s span) *receive {
	recv := p.m.receives.find(id)
	if recv == nil || recv.peer != p || !s.within(recv.size) || s.size() > recv.missing {
		return nil
	}
	return recv
}

// arrived notes that n more bytes of a rendezvous are in place.
func (m *module) arrived(recv *receive, n int) {
	if recv.missing -= n; recv.missing > 0 {
		return
	}
	p, r := recv.peer, recv.request
	if recv.address != 0 {
		p.copier.Withdraw(recv.address, true)
	}
	if recv.raced {
		p.transport.ways.finish(recv)
	}
	m.receives.put(recv.id)
	*recv = receive{}
	r.Complete(nil)
}
