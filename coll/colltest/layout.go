package colltest

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// A cell is the element that all layouts are made of, so that all have the same signature.
type cell = [2]uint32

var (
	wordType = datatype.Of[uint32]()
	cellType = datatype.Of[cell]()
)

// A layout is a way to put blocks of cells in memory.
type layout struct {
	name string
	// perBlock is set if one element of the type is a whole block, and not a cell.
	perBlock bool
	// make returns the type, and where each word lies, in words from the origin. The second is worked
	// out without package datatype.
	make func(blocks, cells int) (*datatype.Type, func(block, cell, word int) int)
}

var layouts = []layout{
	{"plain", false, func(_, cells int) (*datatype.Type, func(b, c, w int) int) {
		return cellType, func(b, c, w int) int { return 2*(b*cells+c) + w }
	}},
	{"one element a block", true, func(_, cells int) (*datatype.Type, func(b, c, w int) int) {
		return datatype.Contiguous(2*cells, wordType), func(b, c, w int) int { return 2*(b*cells+c) + w }
	}},
	{"columns", true, func(blocks, cells int) (*datatype.Type, func(b, c, w int) int) {
		column := datatype.Resized(0, 8, datatype.Vector(cells, 1, blocks+1, cellType))
		return column, func(b, c, w int) int { return 2*(c*(blocks+1)+b) + w }
	}},
	{"true lb above lb", false, func(_, cells int) (*datatype.Type, func(b, c, w int) int) {
		shifted := datatype.Resized(-8, 12, datatype.Hindexed([]int{1}, []int{20}, cellType))
		return shifted, func(b, c, w int) int { return 3*(b*cells+c) + 5 + w }
	}},
	{"negative extent", false, func(_, cells int) (*datatype.Type, func(b, c, w int) int) {
		return datatype.Resized(0, -8, cellType), func(b, c, w int) int { return -2*(b*cells+c) + w }
	}},
	{"words swapped", false, func(_, cells int) (*datatype.Type, func(b, c, w int) int) {
		return datatype.Vector(2, 1, -2, wordType), func(b, c, w int) int { return 3*(b*cells+c) - 2*w }
	}},
}

const (
	guardWords = 8
	guard      = 0xdeadbeef // It fills every word that no call should write, or has written yet.
)

// A region is memory for a Buffer, with guards around it and in its gaps, and a model of what it
// should hold.
type region struct {
	buffer        mpi.Buffer
	memory, want  []uint32
	blocks, cells int
	layout        string
	origin        int
	place         func(block, cell, word int) int
}

func newRegion(l layout, blocks, cells int) *region {
	t, place := l.make(blocks, cells)
	lo, hi := 0, 0
	for _, c := range [][2]int{{0, 0}, {0, cells - 1}, {blocks - 1, 0}, {blocks - 1, cells - 1}} {
		for w := range 2 {
			lo, hi = min(lo, place(c[0], c[1], w)), max(hi, place(c[0], c[1], w))
		}
	}
	r := &region{blocks: blocks, cells: cells, layout: l.name, origin: guardWords - lo, place: place}
	r.memory = slices.Repeat([]uint32{guard}, hi-lo+1+2*guardWords)
	r.want = slices.Clone(r.memory)
	count := blocks
	if !l.perBlock {
		count *= cells
	}
	r.buffer = datatype.View(r.memory, r.origin, count, t)
	return r
}

// block returns one block as a Buffer of its own.
func (r *region) block(i int) mpi.Buffer {
	count := r.buffer.Count() / r.blocks
	return r.buffer.Sub(i*count, count)
}

// fill gives a block its content before the call, which it should keep unless expect says otherwise.
func (r *region) fill(block int, content func(i int) cell) {
	r.store(r.memory, block, content)
	r.store(r.want, block, content)
}

// expect says what a block should hold after the call.
func (r *region) expect(block int, content func(i int) cell) { r.store(r.want, block, content) }

func (r *region) store(memory []uint32, block int, content func(i int) cell) {
	for i := range r.cells {
		for w, word := range content(i) {
			memory[r.origin+r.place(block, i, w)] = word
		}
	}
}

func (r *region) verify() error {
	for i, word := range r.memory {
		if word != r.want[i] {
			return fmt.Errorf("in %d blocks of %d cells laid out as %q, word %d from the origin is %#x, want %#x",
				r.blocks, r.cells, r.layout, i-r.origin, word, r.want[i])
		}
	}
	return nil
}

// verifyGuards is verify after a failed call, which leaves the data undefined.
func (r *region) verifyGuards() error {
	for i, word := range r.want {
		if word != guard {
			r.want[i] = r.memory[i]
		}
	}
	return r.verify()
}
