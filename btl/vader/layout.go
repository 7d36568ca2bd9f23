package vader

import (
	"math/bits"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

const (
	lineSize = cpu.LineSize
	pairSize = 2 * lineSize // Processors fetch lines in pairs, so what different ranks write lies this far apart.
	pageSize = 4096

	// A rank reads at most so many rings. It is a prime, so that neighbours in a grid seldom share one.
	maxRings = 7

	// The default size of a ring is the budget over the node's ranks, within these bounds.
	ringBudget     = 8 << 20
	maxDefaultRing = 1 << 20
	minDefaultRing = 256 << 10
	minRing        = pageSize

	minCells = 64
	maxCells = 512
)

// A layout says where things are in the node's segment: first a control block for each rank, then the
// rings, with those that one rank reads side by side.
type layout struct {
	ranks    int
	rings    int // Each rank reads so many.
	cells    int
	dataSize int
}

func newLayout(ranks, ringSize int) layout {
	if ringSize == 0 {
		ringSize = min(max(ringBudget/ranks, minDefaultRing), maxDefaultRing)
	}
	l := layout{ranks: ranks, rings: min(ranks-1, maxRings), dataSize: 1 << bits.Len(uint(max(ringSize, minRing)-1))}
	l.cells = min(max(l.dataSize/16/lineSize, minCells), maxCells)
	return l
}

func (l layout) ringsStart() int { return shm.RoundUp(l.ranks*pairSize, pageSize) }
func (l layout) cellsStart() int { return 2*pairSize + 8*l.cells }
func (l layout) dataStart() int  { return shm.RoundUp(l.cellsStart()+l.cells*lineSize, pageSize) }
func (l layout) size() int       { return l.ringsStart() + l.ranks*l.rings*(l.dataStart()+l.dataSize) }

// maxFrame leaves room for a frame even when the reader holds back all the credit that it may.
func (l layout) maxFrame() int { return min(l.dataSize/4, 1<<sizeBits-lineSize) }

// route returns the ring by which one local rank reaches another, and its number among that ring's writers.
// A rank deals its rings to the other ranks in turn.
func (l layout) route(from, to int) (index, writer int) {
	if from > to {
		from--
	}
	return from % l.rings, from / l.rings
}

// writers returns the local ranks that route leads to a ring, by their numbers there.
func (l layout) writers(to, index int) (localRanks []int) {
	for turn := index; turn < l.ranks-1; turn += l.rings {
		if turn < to {
			localRanks = append(localRanks, turn)
		} else {
			localRanks = append(localRanks, turn+1)
		}
	}
	return localRanks
}

func (l layout) control(segment []byte, localRank int) *controlBlock {
	return shm.At[controlBlock](segment[localRank*pairSize:])
}

func (l layout) ring(segment []byte, to, index int) ring {
	b := segment[l.ringsStart()+(to*l.rings+index)*(l.dataStart()+l.dataSize):]
	r := ring{
		credit:   shm.At[atomic.Uint64](b),
		sleepers: shm.At[atomic.Uint64](b[8:]),
		cells:    shm.Slice[cell](b[l.cellsStart():], l.cells),
		data:     b[l.dataStart():][:l.dataSize],
	}
	if index+l.rings < l.ranks-1 {
		r.tail, r.claims = shm.At[atomic.Uint64](b[pairSize:]), shm.Slice[atomic.Uint64](b[2*pairSize:], l.cells)
	}
	return r
}

// A controlBlock is what a rank shows to all the others. It is seldom written, so all keep it in cache.
type controlBlock struct {
	armed      atomic.Uint32 // The owner may be asleep, and whoever clears this must wake it.
	ringsInUse atomic.Uint32 // A writer sets its ring's bit before it begins to send.
	stopped    atomic.Uint32 // The owner's engine has stopped.

	// The owner keeps this random number at that private address too, which proves that a process is the owner.
	cookie, cookieAddress atomic.Uint64
}

// disarm reports whether the caller must wake the owner, with Env.Ring.
func (c *controlBlock) disarm() bool { return c.armed.Load() != 0 && c.armed.Swap(0) != 0 }
