package vader

import (
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

// A ring carries frames to one reader. Each frame takes a cell, which is one cache line. A small frame lies in
// its cell, and a larger one in the data area, where both sides work out the same place for it.
type ring struct {
	credit   *atomic.Uint64 // The reader stores here the position up to which it is done. ob1's credit is another thing.
	sleepers *atomic.Uint64 // A writer that sleeps until there is credit sets its sleeperBit.
	cells    []cell         // Its length is a power of two, and so is that of data.
	data     []byte

	// These are nil if the ring has only one writer. See shared.go.
	tail   *atomic.Uint64
	claims []atomic.Uint64
}

func sleeperBit(writer int) uint64 { return 1 << (writer & 63) }

type cell struct {
	// The header is stored last, and never holds payload, so nothing left from an earlier lap can pass for it.
	header atomic.Uint64
	inline [inlineSize]byte
}

const inlineSize = lineSize - 8

// A header has a frame's lap, its writer's number and its size, from the high bits to the low.
type header uint64

const sizeBits, writerBits = 20, 18

func newHeader(at position, writer, size int) header {
	return (header(at.lap())<<writerBits|header(writer))<<sizeBits | header(size)
}

func (h header) isAt(at position) bool { return uint32(h>>(writerBits+sizeBits)) == at.lap() }
func (h header) writer() int           { return int(h >> sizeBits & (1<<writerBits - 1)) }
func (h header) size() int             { return int(h & (1<<sizeBits - 1)) }

// A position counts the frames and data bytes that have gone through a ring. Both wrap around.
type position struct{ frames, bytes uint32 }

// lap counts laps of the smallest ring, from 1, and so tells apart the frames that use one cell.
func (p position) lap() uint32         { return (p.frames + minCells) / minCells }
func (p position) pack() uint64        { return uint64(p.frames)<<32 | uint64(p.bytes) }
func unpackPosition(v uint64) position { return position{uint32(v >> 32), uint32(v)} }

func (r *ring) cellIndex(at position) int { return int(at.frames) & (len(r.cells) - 1) }

// place returns the room in the data area for a frame of n bytes, and the count of bytes after it. A frame starts
// on a cache line, and skips the area's end rather than wrap.
func (r *ring) place(bytes uint32, n int) (frame []byte, after uint32) {
	offset := int(bytes) & (len(r.data) - 1)
	if offset+n > len(r.data) {
		bytes += uint32(len(r.data) - offset)
		offset = 0
	}
	return r.data[offset : offset+n], bytes + uint32(shm.RoundUp(n, lineSize))
}

// locate returns the memory of a frame of n bytes, and the position after it.
func (r *ring) locate(at position, n int) (frame []byte, after position) {
	if after = (position{at.frames + 1, at.bytes}); n <= inlineSize {
		return r.cells[r.cellIndex(at)].inline[:n], after
	}
	frame, after.bytes = r.place(at.bytes, n)
	return frame, after
}

type writer struct {
	ring
	number      int
	at          position // It lies after the reserved frame.
	knownCredit uint64   // A sole writer reads it again only when it seems too little, as that costs a cache miss.
	freeCells   int      // So many are known to be the writer's, which in a shared ring none is.

	// These describe the reserved frame.
	cell   int
	header header
}

// reserveInline is reserve for a frame that fits its cell, while there are freeCells.
func (w *writer) reserveInline(n int) []byte {
	w.freeCells--
	w.cell, w.header = w.cellIndex(w.at), newHeader(w.at, 0, n)
	w.at.frames++
	return w.cells[w.cell].inline[:n]
}

// reserve returns nil if the ring is full.
func (w *writer) reserve(n int) []byte {
	if w.claims != nil {
		return w.claim(n)
	}
	frame, after := w.locate(w.at, n)
	if !w.fits(after) {
		if w.knownCredit = w.credit.Load(); !w.fits(after) {
			return nil
		}
	}
	w.cell, w.header, w.at = w.cellIndex(w.at), newHeader(w.at, 0, n), after
	w.freeCells = len(w.cells) - int(after.frames-unpackPosition(w.knownCredit).frames)
	return frame
}

func (w *writer) fits(after position) bool {
	done := unpackPosition(w.knownCredit)
	return int(after.frames-done.frames) <= len(w.cells) && int(after.bytes-done.bytes) <= len(w.data)
}

func (w *writer) publish() { cpu.Publish(&w.cells[w.cell].header, uint64(w.header)) }

type reader struct {
	ring
	at         position
	credited   position
	bytesAfter uint32 // at.bytes becomes this when the peeked frame is consumed.
	lastSize   int    // It is the size of the last frame.
	peers      []int  // It has each writer's rank, or lost.
}

// lost stands for a writer that counts as dead. Its frames are dropped.
const lost = -1

func (r *reader) ready() bool { return header(r.cells[r.cellIndex(r.at)].header.Load()).isAt(r.at) }

// peek returns the next frame and its sender, or nil if there is none.
func (r *reader) peek() (frame []byte, peer int) {
	c := &r.cells[r.cellIndex(r.at)]
	h := header(c.header.Load())
	if !h.isAt(r.at) {
		return nil, lost
	}
	if peer, r.lastSize = r.peers[h.writer()], h.size(); r.lastSize <= inlineSize {
		r.bytesAfter = r.at.bytes
		return c.inline[:h.size()], peer
	}
	frame, r.bytesAfter = r.place(r.at.bytes, h.size())
	return frame, peer
}

// consume passes the frame that peek returned, and reports whether it is time for giveCredit: room goes
// back to the writers a quarter of the ring at a time.
func (r *reader) consume() bool {
	r.at.frames++
	r.at.bytes = r.bytesAfter
	return 4*int(r.at.frames-r.credited.frames) >= len(r.cells) || 4*int(r.at.bytes-r.credited.bytes) >= len(r.data)
}

// giveCredit returns the bits of the writers that may be asleep, waiting for it.
func (r *reader) giveCredit() (sleepers uint64) {
	r.credited = r.at
	r.credit.Store(r.at.pack())
	if r.sleepers.Load() == 0 {
		return 0
	}
	return r.sleepers.Swap(0)
}
