package core

import (
	"fmt"
	"math/bits"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/osc"
)

// Put copies src to a rank's memory. It has finished with src when it returns, and completes by the
// next flush.
func (w *Window) Put(src []byte, rank, offset int) error {
	if memory, ok := w.direct(rank, offset, len(src)); ok && len(src) <= cpu.MaxChunk {
		copy(memory, src)
		return nil
	}
	return w.put(datatype.Slice(src), osc.Place{Rank: rank, Offset: offset})
}

// Get fills dst from a rank's memory, by the next flush.
func (w *Window) Get(dst []byte, rank, offset int) error {
	if memory, ok := w.direct(rank, offset, len(dst)); ok && len(dst) <= cpu.MaxChunk {
		copy(dst, memory)
		return w.Err() // A Free meanwhile has made the memory meaningless.
	}
	return w.get(datatype.Slice(dst), osc.Place{Rank: rank, Offset: offset})
}

// direct returns a run of a rank's memory, if that may be used without entering. A long copy enters all the
// same, since it could outlast the quarantine of a freed window's addresses.
func (w *Window) direct(rank, offset, length int) ([]byte, bool) {
	if !w.has(rank) || !w.allocated || w.closed.Load() != nil {
		return nil, false
	}
	memory := w.targets[rank].memory
	if offset < 0 || offset > len(memory)-length || memory == nil {
		return nil, false
	}
	return memory[offset : offset+length], true
}

// PutView is Put from any buffer to count elements of t, whose displacement 0 is at offset.
func (w *Window) PutView(src datatype.Buffer, rank, offset, count int, t *datatype.Type) error {
	if err := t.Err(); err != nil {
		return err
	}
	return w.put(src, osc.Place{Rank: rank, Offset: offset, Type: t, Count: count})
}

// GetView is the reverse of PutView.
func (w *Window) GetView(dst datatype.Buffer, rank, offset, count int, t *datatype.Type) error {
	if err := t.Err(); err != nil {
		return err
	}
	return w.get(dst, osc.Place{Rank: rank, Offset: offset, Type: t, Count: count})
}

func (w *Window) put(src datatype.Buffer, to osc.Place) error {
	if err := w.enterFor(to.Rank); err != nil {
		return err
	}
	defer w.leave()
	if err := w.check(src, to); err != nil || src.Size() == 0 {
		return err
	}
	if memory := w.targets[to.Rank].memory; memory != nil {
		return copyBuffer(lay(memory, to, src.Size()), src)
	}
	return w.component.Put(src, to)
}

func (w *Window) get(dst datatype.Buffer, from osc.Place) error {
	if err := w.enterFor(from.Rank); err != nil {
		return err
	}
	defer w.leave()
	if err := w.check(dst, from); err != nil || dst.Size() == 0 {
		return err
	}
	if memory := w.targets[from.Rank].memory; memory != nil {
		return copyBuffer(dst, lay(memory, from, dst.Size()))
	}
	return w.component.Get(dst, from)
}

func lay(memory []byte, place osc.Place, size int) datatype.Buffer {
	if place.Type == nil {
		return datatype.Slice(memory[place.Offset:][:size])
	}
	return datatype.View(memory, place.Offset, place.Count, place.Type)
}

// copyBuffer acts as if src had been copied first, since it may lie in the window.
func copyBuffer(dst, src datatype.Buffer) error {
	to, dense := dst.Bytes()
	if from, ok := src.Bytes(); ok && dense {
		cpu.CopyPreemptible(to, from)
		return nil
	}
	if datatype.Overlap(dst, src) {
		packed, err := datatype.Pack(nil, src)
		if err != nil {
			return err
		}
		src = datatype.Slice(packed)
	}
	datatype.Copy(dst, src)
	return dst.Err()
}

// check returns why a buffer cannot move to or from a place, or nil.
func (w *Window) check(b datatype.Buffer, place osc.Place) error {
	if err := b.Err(); err != nil {
		return err
	}
	if place.Type == nil {
		return w.checkRun(place.Rank, place.Offset, b.Size())
	}
	t, count := place.Type, place.Count
	if overflow, size := bits.Mul64(uint64(count), uint64(t.Size())); count < 0 || overflow != 0 || size != uint64(b.Size()) {
		return fmt.Errorf("%w: the buffer has %d bytes, which is not the size of %d of %v", datatype.ErrInvalid, b.Size(), count, t)
	}
	if b.Size() == 0 {
		return nil
	}
	room := w.targets[place.Rank].size
	lo, hi, ok := bounds(place)
	if !ok {
		return fmt.Errorf("%w: %d of %v lie far outside a window of %d bytes", datatype.ErrInvalid, count, t, room)
	}
	if lo < 0 || hi > room {
		return fmt.Errorf("%w: %d of %v touch bytes [%d, %d) of a window of %d bytes", datatype.ErrInvalid, count, t, lo, hi, room)
	}
	return nil
}

func (w *Window) checkRun(rank, offset, length int) error {
	if room := w.targets[rank].size; offset < 0 || offset > room-length {
		return fmt.Errorf("%w: %d bytes at offset %d lie outside a window of %d bytes", datatype.ErrInvalid, length, offset, room)
	}
	return nil
}

// MaxOffset is the limit of package datatype on displacements. A few of them add up without overflow.
const MaxOffset = 1 << 60

// bounds returns the bytes that a place's elements touch, unless those are beyond MaxOffset.
func bounds(place osc.Place) (lo, hi int, ok bool) {
	_, extent := place.Type.Extent()
	overflow, distance := bits.Mul64(uint64(place.Count-1), uint64(max(extent, -extent)))
	if overflow != 0 || distance > MaxOffset || place.Offset < -MaxOffset || place.Offset > MaxOffset {
		return 0, 0, false
	}
	lb, length := place.Type.TrueExtent()
	first, sweep := place.Offset+lb, (place.Count-1)*extent
	return first + min(sweep, 0), first + length + max(sweep, 0), true
}
