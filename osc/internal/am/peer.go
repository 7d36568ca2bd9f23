package am

import (
	"reflect"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/osc"
)

// A request takes credit, about as much as the memory that it and its reply need on the way, and its ack
// returns that. An origin waits while over maxCredit is unacked, which bounds the buffers at both ends.
const (
	maxCredit      = 512 << 10
	batchCredit    = 2 << 10
	detachedCredit = 64 << 10
)

// A peer is this rank's stream to another rank, or to itself, and what it keeps of that rank's stream.
type peer struct {
	module *Module
	rank   int   // It is a rank in the Module's context.
	lost   error // It is set once the stream of a dead peer has ended.
	gap    bool  // A part of the peer's stream was lost or made no sense, so the rest is dropped.

	batch   []byte // It is sent when it is full, when someone waits, or at the next poll.
	open    openRun
	unsent  bool // The peer is in Module.unsent.
	unacked bool // The peer is in Module.unacked.

	// A position in the stream of requests is the credit that all the requests up to it have taken.
	issued, ackRequested, acked uint64
	lastGet                     uint64
	pending                     []pendingReply // Those from pending[replied] on have yet to come.
	replied                     int
	waiters                     []waiter

	sentTypes [typeSlots]*datatype.Type
	lastSlot  int
	heldTypes [typeSlots]*datatype.Type
	typeParts []byte

	elementParts []byte
}

// A run says what is done to consecutive bytes of a window.
type run struct {
	kind   kind
	number reflect.Kind
	code   osc.Code
	window uint32
	orders uint32 // A copy stores its bytes in any order, so no run of puts may span a call of Order.
}

// An openRun is the last record of a batch, if the next bytes of its run may join it. Otherwise its kind is 0.
type openRun struct {
	run
	header int // The record starts here in the batch.
	end    int // It is the offset of the next bytes.
}

// A pendingReply is a reply that the peer has yet to send. It acknowledges the requests up to its position.
type pendingReply struct {
	position      uint64
	dst           datatype.Buffer // A payload goes to a part of its packed stream.
	start, length int
	request       *job.Request // An operand goes in its Handle.
}

type waiter struct {
	position uint64
	request  *job.Request
}

// write adds a record to the stream, and returns the room for its payload.
func (p *peer) write(h *record) []byte {
	inline := h.inline()
	p.open.kind = 0
	if len(p.batch)+headerSize+inline > maxBatch {
		p.sendBatch()
	}
	if len(p.batch) == 0 {
		p.batch = p.module.newBatch()
		if !p.unsent {
			p.unsent = true
			p.module.unsent = append(p.module.unsent, p)
		}
		p.module.engine.PollSoon()
	}
	p.batch = slices.Grow(h.appendTo(p.batch), inline)
	start := len(p.batch)
	p.batch = p.batch[:start+inline]
	return p.batch[start:]
}

// request is write for a record that the peer must acknowledge before a flush ends.
func (p *peer) request(h *record) []byte {
	credit := headerSize + min(h.length, detachedCredit)
	if len(p.batch) == 0 {
		credit += batchCredit
	}
	p.issued += uint64(credit)
	if !p.unacked {
		p.unacked = true
		p.module.unacked = append(p.module.unacked, p)
	}
	return p.write(h)
}

// writeRun writes the requests for a run. Bytes that continue the last record join it, so that a loop over an
// array costs the target no more than one operation on all of it.
func (p *peer) writeRun(r run, offset int, data []byte) error {
	for len(data) > 0 {
		if err := p.awaitCredit(); err != nil {
			return err
		}
		n, open := min(len(data), maxInline), &p.open
		if length := len(p.batch) - open.header - headerSize + n; open.run == r && open.end == offset && open.header+length <= maxInline {
			setLength(p.batch[open.header:], length)
			p.batch = append(p.batch, data[:n]...)
			p.issued += uint64(n)
		} else {
			copy(p.request(&record{kind: r.kind, number: r.number, code: r.code, window: r.window, offset: offset, length: n}), data)
			open.run, open.header = r, len(p.batch)-n-headerSize
		}
		offset, data = offset+n, data[n:]
		open.end = offset
	}
	return nil
}

// expect notes that the peer will reply to the last record written.
func (p *peer) expect(reply pendingReply) {
	if p.replied > len(p.pending)/2 {
		p.pending, p.replied = slices.Delete(p.pending, 0, p.replied), 0
	}
	reply.position, p.ackRequested = p.issued, p.issued
	p.pending = append(p.pending, reply)
}

// sendBatch sends the open batch.
func (p *peer) sendBatch() {
	if batch := p.batch; len(batch) > 0 {
		p.batch, p.open.kind = nil, 0
		p.module.track(send{request: p.module.post(datatype.Slice(batch), p.rank, tagBatch), batch: batch})
	}
}

// awaitCredit waits until another request may be written. It lets go of the engine's lock meanwhile.
func (p *peer) awaitCredit() error {
	if p.issued-p.ackRequested >= maxCredit/4 { // Asking early keeps the stream from running dry.
		p.sync()
	}
	for p.issued-p.acked > maxCredit {
		if err := p.awaitAck(p.issued - maxCredit*3/4); err != nil {
			return err
		}
	}
	return p.err()
}

func (p *peer) err() error {
	if err := p.module.engine.Err(); err != nil {
		return err
	}
	return p.lost
}

func (p *peer) sync() {
	p.write(&record{kind: kindSync})
	p.expect(pendingReply{})
}

// requestAck makes sure that a reply will acknowledge the requests up to a position.
func (p *peer) requestAck(position uint64) {
	if p.ackRequested < position {
		p.sync()
	}
	p.sendBatch()
}

// awaitAck waits until the peer has acknowledged the requests up to a position.
func (p *peer) awaitAck(position uint64) error {
	if p.acked >= position {
		return nil
	}
	if p.lost != nil {
		return p.err()
	}
	p.requestAck(position)
	request := p.module.newRequest(job.FromPeer, p.rank)
	p.waiters = append(p.waiters, waiter{position, request})
	_, err := p.module.engine.Wait(request)
	return err
}

// completeReply ends the oldest pending reply, whose payload is in place.
func (p *peer) completeReply(operand uint64) {
	reply := &p.pending[p.replied]
	if reply.request != nil {
		reply.request.Handle = operand
		reply.request.Complete(nil)
	}
	p.acked = reply.position
	*reply = pendingReply{}
	p.replied++
	p.waiters = slices.DeleteFunc(p.waiters, func(w waiter) bool {
		if w.position > p.acked {
			return false
		}
		w.request.Complete(nil)
		return true
	})
}

// slotOf returns the peer's slot for a valid Type, and fills one if need be. It never waits, so the
// slot is good for the next record.
func (p *peer) slotOf(t *datatype.Type) uint8 {
	if t == nil {
		return 0
	}
	if i := slices.Index(p.sentTypes[:], t); i >= 0 {
		return uint8(i + 1)
	}
	p.lastSlot = p.lastSlot%typeSlots + 1
	p.sentTypes[p.lastSlot-1] = t
	form, _ := t.MarshalBinary()
	for ; len(form) > maxInline; form = form[maxInline:] {
		copy(p.request(&record{kind: kindTypePart, length: maxInline}), form)
	}
	copy(p.request(&record{kind: kindType, slot: uint8(p.lastSlot), length: len(form)}), form)
	return uint8(p.lastSlot)
}
