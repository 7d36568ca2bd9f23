package vader

import (
	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A short frame's time is mostly that of its cache lines, which cross from the reader to the writer and back.
// The hints in this file let those crossings overlap. They guess that the next frames will be like the last, and
// a wrong guess costs only time.

const (
	// From this many frames in a row, the writer fetches each cell some frames before it gets there. One that is
	// further ahead would be taken back in the meantime, as the reader's processor prefetches too.
	minBurst       = 5
	burstLookahead = 3

	// A reader that watched more lines would take them from the writer while that fills them.
	maxWatched = 5 * lineSize
)

// prefetchCell asks for a cell after the reserved one.
func (w *writer) prefetchCell(ahead int) {
	cpu.WillWrite(&w.cells[(w.cell+ahead)&(len(w.cells)-1)].inline[0])
}

// prefetchData asks for the room of another frame like the reserved one. A long one gains nothing by that.
func (w *writer) prefetchData() {
	if n := w.header.size(); n > inlineSize && n < btl.MinFill {
		w.prefetchRoom(n)
	}
}

func (w *writer) prefetchRoom(n int) {
	if next, after := w.locate(w.at, n); w.fits(after) {
		for i := 0; i < n; i += lineSize {
			cpu.WillWrite(&next[i])
		}
	}
}

// prefetchNextCell asks for the cell after the peeked one.
func (r *reader) prefetchNextCell() {
	cpu.WillRead(&r.cells[(int(r.at.frames)+1)&(len(r.cells)-1)].inline[0])
}

// watchData is for a reader that waits. The data of a frame then comes together with its cell, and not after it.
func (r *reader) watchData() {
	if r.lastSize > inlineSize && r.lastSize <= maxWatched {
		r.prefetchRoom()
	}
}

func (r *reader) prefetchRoom() {
	next, _ := r.place(r.at.bytes, r.lastSize)
	for i := 0; i < len(next); i += lineSize {
		cpu.WillRead(&next[i])
	}
}
