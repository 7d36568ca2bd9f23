package vader

import (
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// A ring carries frames from one writer to one reader. Each frame takes a cell, which is one cache
// line. A small frame lies in its cell, and a larger one in the data area, where both sides work out
// the same place for it.
type ring struct {
	credit *atomic.Uint64 // The reader stores here the position up to which it is done. ob1's credit is another thing.
	cells  []cell
	data   []byte // Its length is a power of two.
}

type cell struct {
	// The high half is the frame's number and the low its length. It is stored last, and never
	// holds payload, so nothing left from an earlier lap can pass for it.
	header atomic.Uint64
	inline [inlineSize]byte
}

const inlineSize = lineSize - 8

// A position counts the frames and data bytes that have gone through a ring. Both wrap around.
type position struct{ frames, bytes uint32 }

func (p position) pack() uint64        { return uint64(p.frames)<<32 | uint64(p.bytes) }
func unpackPosition(v uint64) position { return position{uint32(v >> 32), uint32(v)} }

// place returns where in the data area a frame goes that follows the given count of bytes, and the
// count after it. A frame starts on a cache line, and skips the area's end rather than wrap.
func (r *ring) place(bytes uint32, n int) (offset int, after uint32) {
	offset = int(bytes) & (len(r.data) - 1)
	if offset+n > len(r.data) {
		bytes += uint32(len(r.data) - offset)
		offset = 0
	}
	return offset, bytes + uint32(shm.RoundUp(n, lineSize))
}

type writer struct {
	ring
	at          position
	cell        int
	reserved    int
	knownCredit uint64 // It is read again only when it seems too little, as that costs a cache miss.
}

// reserve returns nil if the ring is full.
func (w *writer) reserve(n int) []byte {
	offset, after := 0, w.at.bytes
	if n > inlineSize {
		offset, after = w.place(after, n)
	}
	if !w.fits(after) {
		if w.knownCredit = w.credit.Load(); !w.fits(after) {
			return nil
		}
	}
	w.at.bytes, w.reserved = after, n
	if n > inlineSize {
		return w.data[offset : offset+n]
	}
	return w.cells[w.cell].inline[:n]
}

func (w *writer) fits(bytes uint32) bool {
	done := unpackPosition(w.knownCredit)
	return int(w.at.frames-done.frames) < len(w.cells) && int(bytes-done.bytes) <= len(w.data)
}

func (w *writer) publish() {
	w.at.frames++
	cpu.Publish(&w.cells[w.cell].header, uint64(w.at.frames)<<32|uint64(w.reserved))
	if w.cell++; w.cell == len(w.cells) {
		w.cell = 0
	}
}

// prefetch asks for a cell some way ahead, which is in the reader's cache, so that the writer need not
// wait when it gets there.
func (w *writer) prefetch(ahead int) {
	cell := w.cell + ahead
	if cell >= len(w.cells) {
		cell -= len(w.cells)
	}
	cpu.WillWrite(&w.cells[cell].inline[0])
}

// prefetchData asks for the room of another frame like the last. That fetch then overlaps with the wait
// for an answer.
func (w *writer) prefetchData() {
	offset, after := w.place(w.at.bytes, w.reserved)
	if w.fits(after) {
		for i := 0; i < w.reserved; i += lineSize {
			cpu.WillWrite(&w.data[offset+i])
		}
	}
}

type reader struct {
	ring
	at         position
	cell       int
	credited   position
	bytesAfter uint32 // at.bytes becomes this when the peeked frame is consumed.

	peer    int
	control controlBlock // It is the writer's.
	lost    bool         // The writer counts as dead, so the ring is never polled again.
}

func (r *reader) ready() bool { return uint32(r.cells[r.cell].header.Load()>>32) == r.at.frames+1 }

// peek returns the next frame, or nil if there is none after so many looks.
func (r *reader) peek(looks int) []byte {
	c := &r.cells[r.cell]
	header := c.header.Load()
	for ; uint32(header>>32) != r.at.frames+1; header = c.header.Load() {
		if looks--; looks <= 0 {
			return nil
		}
		cpu.Pause()
	}
	n := int(uint32(header))
	if n <= inlineSize {
		r.bytesAfter = r.at.bytes
		return c.inline[:n]
	}
	var offset int
	offset, r.bytesAfter = r.place(r.at.bytes, n)
	return r.data[offset : offset+n]
}

// consume passes the frame that peek returned, and reports whether it is time for giveCredit: room goes
// back to the writer a quarter of the ring at a time.
func (r *reader) consume() bool {
	r.at.frames++
	r.at.bytes = r.bytesAfter
	if r.cell++; r.cell == len(r.cells) {
		r.cell = 0
	}
	return int(r.at.frames-r.credited.frames) >= len(r.cells)/4 || int(r.at.bytes-r.credited.bytes) >= len(r.data)/4
}

func (r *reader) giveCredit() {
	r.credited = r.at
	r.credit.Store(r.at.pack())
}
