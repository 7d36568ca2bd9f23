package am

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/osc"
)

// handle acts on one of the peer's records, of which it trusts nothing.
func (p *peer) handle(h *record, payload []byte) error {
	switch h.kind {
	case kindSync:
		p.write(&record{kind: kindReply})
		return nil
	case kindReply:
		return p.takeReply(h, payload)
	case kindTypePart, kindType:
		return p.takeType(h, payload)
	case kindElementPart:
		p.elementParts = append(cpu.GrowPreemptible(p.elementParts, len(payload)), payload...)
		return nil
	case kindGranted:
		return p.module.endLock(h.operand, nil)
	case kindRefused:
		return p.module.endLock(h.operand, errRefused)
	}
	w := p.module.windows[h.window]
	if w == nil {
		return fmt.Errorf("there is no window %d", h.window)
	}
	switch h.kind {
	case kindPut, kindGet, kindWords:
		return p.transfer(w, h, payload)
	case kindElements:
		if p.elementParts != nil {
			h.length, payload = len(p.elementParts), p.elementParts
		}
		err := p.transfer(w, h, payload)
		if !errors.Is(err, errAccumulateLocked) {
			p.elementParts = nil
		}
		return err
	case kindUpdate, kindFetch:
		return p.applyAtomic(w.own, h)
	case kindLock, kindUnlock, kindLockIsFree:
		return w.serveLock(p, h)
	case kindFence:
		w.fence.handled++
		return nil
	}
	return fmt.Errorf("there is no record of kind %d", h.kind)
}

func (p *peer) takeReply(h *record, payload []byte) error {
	if p.replied == len(p.pending) {
		return errors.New("a reply has no request")
	}
	reply := &p.pending[p.replied]
	bytes, contiguous := reply.dst.Bytes()
	switch {
	case h.length != reply.length || h.detached && !contiguous:
		return fmt.Errorf("a reply of %d bytes does not fit its request, for %d", h.length, reply.length)
	case h.detached:
		p.module.receivePayload(h, bytes[reply.start:][:reply.length])
	default:
		reply.dst.UnpackAt(payload, reply.start)
		p.completeReply(h.operand)
	}
	return nil
}

func (p *peer) takeType(h *record, payload []byte) (err error) {
	p.typeParts = append(p.typeParts, payload...)
	if h.kind == kindTypePart {
		return nil
	}
	if h.slot < 1 || h.slot > typeSlots {
		return fmt.Errorf("there is no slot %d for a datatype", h.slot)
	}
	p.heldTypes[h.slot-1], err = datatype.ParseBinary(p.typeParts)
	p.typeParts = nil
	return err
}

// locate returns the buffer that a record names, and where the record starts in its packed stream.
func (p *peer) locate(memory []byte, h *record) (place datatype.Buffer, start int, err error) {
	if h.slot == 0 {
		run, err := runOf(memory, h.offset, h.length)
		return datatype.Slice(run), 0, err
	}
	if h.slot > typeSlots {
		return place, 0, fmt.Errorf("there is no slot %d for a datatype", h.slot)
	}
	place = datatype.View(memory, h.offset, h.count, p.heldTypes[h.slot-1])
	if place.Err() == nil && (h.start < 0 || h.start > place.Size()-h.length) {
		return place, 0, fmt.Errorf("%d bytes from %d lie outside a view of %d", h.length, h.start, place.Size())
	}
	return place, h.start, place.Err()
}

func runOf(memory []byte, offset, length int) ([]byte, error) {
	if offset < 0 || offset > len(memory)-length {
		return nil, fmt.Errorf("%d bytes at %d lie outside a window of %d", length, offset, len(memory))
	}
	return memory[offset:][:length], nil
}

func (p *peer) transfer(w *Window, h *record, payload []byte) error {
	place, start, err := p.locate(w.own.memory, h)
	if err != nil {
		return err
	}
	run, _ := place.Bytes()
	switch {
	case h.kind == kindPut && h.detached:
		p.module.receivePayload(h, run)
	case h.kind == kindPut:
		place.UnpackAt(payload, start)
	case h.kind == kindGet && h.detached:
		p.write(&record{kind: kindReply, detached: true, length: h.length})
		p.sendBatch()
		w.sending++
		p.module.track(send{request: p.module.post(place, p.rank, tagDetached), window: w})
	case h.kind == kindGet:
		place.PackAt(p.write(&record{kind: kindReply, length: h.length}), start)
	case h.kind == kindWords:
		return applyWords(run, payload, h)
	default:
		return applyElements(w.own, place, start, payload, h.code)
	}
	return nil
}

func applyWords(words, operands []byte, h *record) error {
	a := h.atomic()
	if width := a.Width(); !isWord(a) || len(words) != len(operands) || len(words)&(width-1) != 0 || !aligned(words, width) {
		return fmt.Errorf("%d bytes at %d are not aligned words of kind %v", h.length, h.offset, a.Kind)
	}
	kernel, err := a.Code.Op().For(a.Type())
	if err == nil {
		accumulateWords(words, operands, a, kernel)
	}
	return err
}

func aligned(memory []byte, width int) bool { return shm.Address(memory)&uintptr(width-1) == 0 }

func applyElements(own *part, place datatype.Buffer, start int, operands []byte, code osc.Code) error {
	kernel, err := code.Op().For(place.Type())
	switch {
	case err != nil:
		return err
	case start%kernel.Unit() != 0 || len(operands)%kernel.Unit() != 0:
		return fmt.Errorf("%d bytes from %d are not whole operands of %d", len(operands), start, kernel.Unit())
	case !own.tryLockAccumulate():
		return errAccumulateLocked
	}
	defer own.unlockAccumulate()
	combine(place, start, operands, kernel)
	return nil
}

func (p *peer) applyAtomic(own *part, h *record) error {
	a := h.atomic()
	number, err := runOf(own.memory, h.offset, a.Width())
	switch {
	case err != nil:
		return err
	case a.Type() == nil || isWord(a) && !aligned(number, a.Width()):
		return fmt.Errorf("there is no aligned number of kind %v at %d", a.Kind, h.offset)
	case a.Code != osc.Load && a.Code != osc.CompareSwap:
		if _, err := a.Code.Op().For(a.Type()); err != nil {
			return err
		}
	}
	var previous uint64
	switch {
	case isWord(a):
		previous = a.Apply(number)
	case own.tryLockAccumulate():
		previous = applyLocked(a, number)
		own.unlockAccumulate()
	default:
		return errAccumulateLocked
	}
	if h.kind == kindFetch {
		p.write(&record{kind: kindReply, operand: previous})
	}
	return nil
}
