package sm

import (
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

const (
	// depth is how many posts of one rank can be on the board at once.
	depth = 16
	// A tray has room for this many of the longest posts.
	fragmentsPerTray = 4
	// linePair keeps apart what different ranks write, as processors fetch lines in pairs.
	linePair   = 2 * cpu.LineSize
	inlineSize = cpu.LineSize - 32
)

// A desk is one rank's part of the board. Only that rank writes to it, except at the door.
type desk struct {
	*deskTop
	sleepers []atomic.Uint64 // a bit for each rank that the owner must wake when it next writes
	tray     []byte          // holds the posts that are too long for a cell
}

type deskTop struct {
	// Go checks a pointer by loading from it, which must not fetch a line that somebody writes.
	_ [linePair]byte

	cells [depth]cell

	progress atomic.Uint64 // the owner has done with the posts of all steps before this one
	_        [linePair - 8]byte

	knocked   atomic.Uint32 // a bit has been set in sleepers
	processor atomic.Int32  // where the owner last ran, if the node is crowded
	_         [linePair - 8]byte
}

// A cell announces a post in one cache line. A short post lies in the cell, a longer one in the tray.
type cell struct {
	step   atomic.Uint64 // stored last
	call   signature
	inline [inlineSize]byte
	offset uint32 // in the tray or the shuttle
	claim  uint32 // never read: a store to it fetches the line ahead of a post
	_      [linePair - cpu.LineSize]byte
}

// A layout says where things are in a segment: the tops of all desks, their trays, and the slots
// of a shuttle if there are two ranks. So a communicator that has only short collectives touches few pages.
type layout struct{ ranks, fragment int }

func (l layout) sleeperWords() int { return (l.ranks + 63) / 64 }
func (l layout) topSize() int      { return (depth+3)*linePair + shm.RoundUp(8*l.sleeperWords(), linePair) }
func (l layout) traySize() int     { return fragmentsPerTray * l.fragment }
func (l layout) desksSize() int    { return l.ranks * (l.topSize() + l.traySize()) }

func (l layout) size() int {
	if l.ranks == 2 {
		return l.desksSize() + 2*lanes*l.fragment
	}
	return l.desksSize()
}

func (l layout) desks(segment []byte) []desk {
	desks := make([]desk, l.ranks)
	trays := segment[l.ranks*l.topSize():]
	for rank := range desks {
		top := segment[rank*l.topSize():][:l.topSize()]
		desks[rank] = desk{
			deskTop:  shm.At[deskTop](top),
			sleepers: shm.Slice[atomic.Uint64](top[(depth+3)*linePair:], l.sleeperWords()),
			tray:     trays[rank*l.traySize():][:l.traySize()],
		}
	}
	return desks
}
