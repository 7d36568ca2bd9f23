package am

import (
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
)

// Requests are charged about the memory that they and their answers take on the way. An origin waits
// while a target has not vouched for maxCharge of them, which bounds the buffers at both ends.
const (
	maxCharge      = 512 << 10
	batchCharge    = 2 << 10
	detachedCharge = 64 << 10
)

// A peer is this rank's stream to another rank, or to itself, and what it keeps of that rank's stream.
type peer struct {
	relay *Relay
	rank  int // in the world

	batch  []byte // sent when full, when someone waits, or at the next poll
	unsent bool   // it is in Relay.unsent
	owing  bool   // it is in Relay.owing

	// Marks are places in the stream of requests, counted in charges.
	issued, asked, done uint64
	questions           []question // from questions[answered] on, those still unanswered
	answered            int
	waiters             []waiter

	sentTypes [typeSlots]*datatype.Type
	lastSlot  int
	heldTypes [typeSlots]*datatype.Type
	typeParts []byte

	elementParts []byte
}

// A question is a request that the peer will answer.
type question struct {
	mark          uint64
	dst           datatype.Buffer // for a payload, which is a part of dst's packed stream
	start, length int
	request       *job.Request // for an operand, which goes in its Handle
}

type waiter struct {
	mark    uint64
	request *job.Request
}

// write adds a record to the stream, and returns the room for its payload.
func (p *peer) write(h *record) []byte {
	inline := h.inline()
	if len(p.batch)+headerSize+inline > maxBatch {
		p.push()
	}
	if len(p.batch) == 0 {
		p.batch = p.relay.newBatch()
		if !p.unsent {
			p.unsent = true
			p.relay.unsent = append(p.relay.unsent, p)
		}
		p.relay.engine.PollSoon()
	}
	p.batch = slices.Grow(h.appendTo(p.batch), inline)
	start := len(p.batch)
	p.batch = p.batch[:start+inline]
	return p.batch[start:]
}

// request is write for a record that the peer must vouch for before a flush ends.
func (p *peer) request(h *record) []byte {
	charge := headerSize + min(h.length, detachedCharge)
	if len(p.batch) == 0 {
		charge += batchCharge
	}
	p.issued += uint64(charge)
	if !p.owing {
		p.owing = true
		p.relay.owing = append(p.relay.owing, p)
	}
	return p.write(h)
}

// expect notes that the last record written will be answered.
func (p *peer) expect(q question) {
	if p.answered > len(p.questions)/2 {
		p.questions, p.answered = slices.Delete(p.questions, 0, p.answered), 0
	}
	q.mark, p.asked = p.issued, p.issued
	p.questions = append(p.questions, q)
}

// push sends the open batch.
func (p *peer) push() {
	if batch := p.batch; len(batch) > 0 {
		p.batch = nil
		p.relay.track(send{request: p.relay.post(datatype.Slice(batch), p.rank, tagBatch), batch: batch})
	}
}

// admit waits until another request may be written. It lets go of the engine's lock meanwhile.
func (p *peer) admit() error {
	if p.issued-p.asked >= maxCharge/4 { // early, so that the stream need not run dry
		p.sync()
	}
	for p.issued-p.done > maxCharge {
		if err := p.await(p.issued - maxCharge*3/4); err != nil {
			return err
		}
	}
	return p.relay.engine.Err()
}

func (p *peer) sync() {
	p.write(&record{kind: kindSync})
	p.expect(question{})
}

// ask makes sure that an answer will vouch for the requests up to a mark.
func (p *peer) ask(mark uint64) {
	if p.asked < mark {
		p.sync()
	}
	p.push()
}

// await waits until the peer has vouched for the requests up to a mark.
func (p *peer) await(mark uint64) error {
	if p.done >= mark {
		return nil
	}
	p.ask(mark)
	request := p.relay.newRequest(job.FromPeer, p.rank)
	p.waiters = append(p.waiters, waiter{mark, request})
	_, err := p.relay.engine.Wait(request)
	return err
}

// settle ends the oldest question, whose payload is in place.
func (p *peer) settle(operand uint64) {
	q := &p.questions[p.answered]
	if q.request != nil {
		q.request.Handle = operand
		q.request.Complete(nil)
	}
	p.done = q.mark
	*q = question{}
	p.answered++
	p.waiters = slices.DeleteFunc(p.waiters, func(w waiter) bool {
		if w.mark > p.done {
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
