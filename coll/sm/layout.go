package sm

import (
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

const (
	// depth is how many posts of one rank can be in the segment at once.
	depth = 16
	// A data area has room for this many of the longest posts.
	fragmentsPerDataArea = 4
	// linePair keeps apart what different ranks write, as processors fetch lines in pairs.
	linePair   = 2 * cpu.LineSize
	inlineSize = linePair - 32
)

// A rankBlock is one rank's part of the segment. Others write only its waiter bits and hasWaiters.
type rankBlock struct {
	*header
	waiters []atomic.Uint64 // A set bit names a rank that the owner must wake when it next writes.
	data    []byte          // The data area holds the posts that are too long for a cell.
}

type header struct {
	// Go checks a pointer by loading from it, which must not fetch a line that somebody writes.
	_ [linePair]byte

	cells [depth]cell

	progress atomic.Uint64 // The owner has finished reading the posts of all steps before this one.
	_        [linePair - 8]byte

	hasWaiters atomic.Uint32 // It is 1 once a bit has been set in waiters.
	processor  atomic.Int32  // The owner last ran here. It is kept up only on an oversubscribed node.
	_          [linePair - 8]byte
}

// A cell describes a post. A short post lies in the cell, a longer one in the data area.
type cell struct {
	step     atomic.Uint64 // It is stored last, which publishes the rest.
	call     envelope
	offset   uint32 // A longer post starts here, in the data area or the exchange slots.
	prefetch uint32 // It is never read: a store to it fetches the line ahead of a post.
	inline   [inlineSize]byte
}

// A layout says where things are in a segment: all ranks' headers, their data areas, and the exchange
// slots if there are two ranks. So a communicator that has only short collectives touches few pages.
type layout struct{ ranks, fragment int }

func (l layout) waiterWords() int { return (l.ranks + 63) / 64 }
func (l layout) headerSize() int {
	return (depth+3)*linePair + shm.RoundUp(8*l.waiterWords(), linePair)
}
func (l layout) dataSize() int       { return fragmentsPerDataArea * l.fragment }
func (l layout) rankBlocksSize() int { return l.ranks * (l.headerSize() + l.dataSize()) }

func (l layout) size() int {
	if l.ranks == 2 {
		return l.rankBlocksSize() + 2*slotsPerRank*l.fragment
	}
	return l.rankBlocksSize()
}

func (l layout) rankBlocks(memory []byte) []rankBlock {
	blocks := make([]rankBlock, l.ranks)
	dataAreas := memory[l.ranks*l.headerSize():]
	for rank := range blocks {
		head := memory[rank*l.headerSize():][:l.headerSize()]
		blocks[rank] = rankBlock{
			header:  shm.At[header](head),
			waiters: shm.Slice[atomic.Uint64](head[(depth+3)*linePair:], l.waiterWords()),
			data:    dataAreas[rank*l.dataSize():][:l.dataSize()],
		}
	}
	return blocks
}
