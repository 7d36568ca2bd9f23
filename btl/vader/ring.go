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

// start returns the count of data bytes at which a frame begins. It skips the area's end rather than wrap.
func (r *ring) start(at position, n int) uint32 {
	if left := len(r.data) - r.offset(at.bytes); n > left {
		return at.bytes + uint32(left)
	}
	return at.bytes
}

func (r *ring) offset(bytes uint32) int { return int(bytes) & (len(r.data) - 1) }

// frame returns the memory of a frame of n bytes.
func (r *ring) frame(at position, n int) []byte {
	if n <= inlineSize {
		return r.cells[r.cellIndex(at)].inline[:n]
	}
	return r.data[r.offset(r.start(at, n)):][:n]
}

// after returns the position behind a frame of n bytes. The next frame starts on a cache line.
func (r *ring) after(at position, n int) position {
	if n > inlineSize {
		at.bytes = r.start(at, n) + uint32(shm.RoundUp(n, lineSize))
	}
	at.frames++
	return at
}

type writer struct {
	ring
	number      int
	at          position
	reserved    int
	knownCredit uint64 // A sole writer reads it again only when it seems too little, as that costs a cache miss.
}

// reserve returns nil if the ring is full.
func (w *writer) reserve(n int) []byte {
	if w.claims != nil {
		if !w.claim(n) {
			return nil
		}
	} else if after := w.after(w.at, n); !w.fits(after) {
		if w.knownCredit = w.credit.Load(); !w.fits(after) {
			return nil
		}
	}
	w.reserved = n
	return w.frame(w.at, n)
}

func (w *writer) fits(after position) bool {
	done := unpackPosition(w.knownCredit)
	return int(after.frames-done.frames) <= len(w.cells) && int(after.bytes-done.bytes) <= len(w.data)
}

func (w *writer) publish() {
	at := w.at
	w.at = w.after(at, w.reserved)
	cpu.Publish(&w.cells[w.cellIndex(at)].header, uint64(newHeader(at, w.number, w.reserved)))
}

// prefetch asks for a cell some way ahead, which is in the reader's cache, so that the writer need not
// wait when it gets there.
func (w *writer) prefetch(ahead int) {
	cpu.WillWrite(&w.cells[(int(w.at.frames)+ahead)&(len(w.cells)-1)].inline[0])
}

// prefetchData asks for the room of another frame like the last. That fetch then overlaps with the wait
// for an answer.
func (w *writer) prefetchData() {
	if w.fits(w.after(w.at, w.reserved)) {
		next := w.frame(w.at, w.reserved)
		for i := 0; i < len(next); i += lineSize {
			cpu.WillWrite(&next[i])
		}
	}
}

type reader struct {
	ring
	at       position
	credited position
	peers    []int // It has each writer's rank, or lost.
}

// lost stands for a writer that counts as dead. Its frames are dropped.
const lost = -1

// next returns the header in the next cell, and whether that is the next frame's.
func (r *reader) next() (header, bool) {
	h := header(r.cells[r.cellIndex(r.at)].header.Load())
	return h, h.isAt(r.at)
}

func (r *reader) ready() bool {
	_, ok := r.next()
	return ok
}

// consume passes the next frame, and reports whether it is time for giveCredit: room goes
// back to the writers a quarter of the ring at a time.
func (r *reader) consume(size int) bool {
	r.at = r.after(r.at, size)
	return int(r.at.frames-r.credited.frames) >= len(r.cells)/4 || int(r.at.bytes-r.credited.bytes) >= len(r.data)/4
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
