package am

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
)

// piece waits for credit, and returns the record for a part of a place's packed stream.
func (w *Window) piece(p *peer, k kind, place osc.Place, start, length int) (record, error) {
	h := record{kind: k, window: w.ids[place.Rank], offset: place.Offset + start, length: length}
	err := p.awaitCredit()
	if err == nil && place.Type != nil {
		h.slot, h.offset, h.count, h.start = p.slotOf(place.Type), place.Offset, place.Count, start
	}
	return h, err
}

// detachable returns a buffer's bytes if they can move to or from a place as messages of their own.
func detachable(b datatype.Buffer, place osc.Place) ([]byte, bool) {
	bytes, contiguous := b.Bytes()
	return bytes, contiguous && place.Type == nil && len(bytes) >= minDetached
}

// Put implements osc.Window.
func (w *Window) Put(src datatype.Buffer, to osc.Place) error {
	p := w.enter(to.Rank)
	defer w.leave()
	if bytes, ok := detachable(src, to); ok {
		return w.putDetached(p, bytes, to)
	}
	if bytes, ok := src.Bytes(); ok && to.Type == nil {
		return p.writeRun(run{kind: kindPut, window: w.ids[to.Rank], orders: w.orders.Load()}, to.Offset, bytes)
	}
	for start := 0; start < src.Size(); start += maxInline {
		h, err := w.piece(p, kindPut, to, start, min(maxInline, src.Size()-start))
		if err != nil {
			return err
		}
		src.PackAt(p.request(&h), start)
	}
	return nil
}

// putDetached keeps two pieces on their way.
func (w *Window) putDetached(p *peer, src []byte, to osc.Place) error {
	var previous *job.Request
	for start := 0; start < len(src); start += maxDetached {
		h, err := w.piece(p, kindPut, to, start, min(maxDetached, len(src)-start))
		if err != nil {
			return err
		}
		h.detached = true
		p.request(&h)
		if start+h.length == len(src) {
			p.sync() // A flush is likely to follow, and this spares it a round trip.
		}
		p.sendBatch()
		next := w.module.post(datatype.Slice(src[start:][:h.length]), p.rank, tagDetached)
		if previous != nil {
			if _, err := w.module.engine.Wait(previous); err != nil {
				return err
			}
		}
		previous = next
	}
	_, err := w.module.engine.Wait(previous)
	return err
}

// Get implements osc.Window.
func (w *Window) Get(dst datatype.Buffer, from osc.Place) error {
	p := w.enter(from.Rank)
	defer w.leave()
	step := maxInline
	_, detached := detachable(dst, from)
	if detached {
		step = maxDetached
	}
	for start := 0; start < dst.Size(); start += step {
		h, err := w.piece(p, kindGet, from, start, min(step, dst.Size()-start))
		if err != nil {
			return err
		}
		h.detached = detached
		p.request(&h)
		p.expect(pendingReply{dst: dst, start: start, length: h.length})
		p.lastGet = p.issued
	}
	if detached {
		p.sendBatch()
	}
	return nil
}

// Accumulate implements osc.Window.
func (w *Window) Accumulate(src datatype.Buffer, rank, offset int, o op.Op) error {
	t, target := src.Type(), w.parts[rank]
	if !HoldsWords(src) {
		return w.accumulateElements(src, rank, offset, o)
	}
	operands, _ := src.Bytes()
	if target == nil {
		p := w.enter(rank)
		defer w.leave()
		return p.writeRun(run{kind: kindWords, number: t.Kind(), code: osc.CodeOf(o), window: w.ids[rank]}, offset, operands)
	}
	kernel, err := o.For(t)
	if err == nil {
		accumulateWords(target.memory[offset:][:len(operands)], operands, osc.Atomic{Kind: t.Kind(), Code: osc.CodeOf(o)}, kernel)
	}
	return err
}

func (w *Window) accumulateElements(src datatype.Buffer, rank, offset int, o op.Op) error {
	t := src.Type()
	step := max(maxInline/t.Size(), 1) * t.Size() // Each element is atomic, so none is cut.
	if target := w.parts[rank]; target != nil {
		return w.module.accumulateDirectly(target, src, offset, step, o)
	}
	p, to := w.enter(rank), osc.Place{Rank: rank, Offset: offset, Type: t, Count: src.Count()}
	defer w.leave()
	for start := 0; start < src.Size(); start += step {
		h, err := w.piece(p, kindElements, to, start, min(step, src.Size()-start))
		if err != nil {
			return err
		}
		h.code = osc.CodeOf(o)
		if h.length > maxInline {
			p.sendElement(src, start, h.length)
			h.length = 0
		}
		src.PackAt(p.request(&h), start)
	}
	return nil
}

// sendElement sends a long element ahead of its record. It never waits, so no other record comes between.
func (p *peer) sendElement(src datatype.Buffer, start, size int) {
	for done := 0; done < size; done += maxInline {
		src.PackAt(p.request(&record{kind: kindElementPart, length: min(maxInline, size-done)}), start+done)
	}
}

// HoldsWords reports whether each element of a slice's Buffer is one word.
func HoldsWords(b datatype.Buffer) bool {
	t := b.Type()
	_, extent := t.Extent()
	a := osc.Atomic{Kind: t.Kind()}
	return isWord(a) && extent == a.Width()
}

func (m *Module) accumulateDirectly(target *part, src datatype.Buffer, offset, step int, o op.Op) error {
	kernel, err := o.For(src.Type())
	if err != nil {
		return err
	}
	pooled, _ := m.operands.Get().(*[maxInline]byte)
	if pooled == nil {
		pooled = new([maxInline]byte)
	}
	defer m.operands.Put(pooled)
	packed := cpu.GrowPreemptible(pooled[:0], step)
	place := datatype.View(target.memory, offset, src.Count(), src.Type())
	for start := 0; start < src.Size(); start += step {
		operands := packed[:src.PackAt(packed[:step], start)]
		if err := target.lockAccumulate(m.engine.Context()); err != nil {
			return err
		}
		combine(place, start, operands, kernel)
		target.unlockAccumulate()
	}
	return nil
}

// Atomic implements osc.Window.
func (w *Window) Atomic(a osc.Atomic, rank, offset int, when osc.Completion) (previous uint64, err error) {
	if target := w.parts[rank]; target != nil {
		if isWord(a) {
			return a.Apply(target.memory[offset:]), nil
		}
		if err := target.lockAccumulate(w.module.engine.Context()); err != nil {
			return 0, err
		}
		defer target.unlockAccumulate()
		return applyLocked(a, target.memory[offset:]), nil
	}

	p := w.enter(rank)
	defer w.leave()
	if err := p.awaitCredit(); err != nil {
		return 0, err
	}
	h := record{kind: kindFetch, window: w.ids[rank], offset: offset, number: a.Kind, code: a.Code, operand: a.Operand, expected: a.Expected}
	if when != osc.Now {
		h.kind = kindUpdate
	}
	p.request(&h)
	if when == osc.ByFlush {
		return 0, nil
	}
	if when == osc.Signal {
		p.sendBatch()
		return 0, nil
	}
	reply := w.module.newRequest(job.FromPeer, p.rank)
	p.expect(pendingReply{request: reply})
	p.sendBatch()
	w.module.engine.Await(reply)
	previous = reply.Handle
	_, err = w.module.engine.Release(reply)
	return previous, err
}
