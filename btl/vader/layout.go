package vader

import (
	"math/bits"
	"sync/atomic"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
)

const (
	lineSize = cpu.LineSize
	pageSize = 4096

	// A rank's rings together take about this much when all are in use, within these bounds each.
	ringBudget     = 8 << 20
	maxDefaultRing = 1 << 20
	minDefaultRing = 32 << 10
	minRing        = pageSize
)

// A layout says where things are in the node's segment: first a control block for each rank, then the
// rings, with those that one rank reads side by side.
type layout struct {
	ranks       int
	controlSize int
	cellsSize   int // It includes the ring's credit line.
	dataSize    int
}

func newLayout(ranks, ringSize int) layout {
	if ringSize == 0 {
		ringSize = min(max(ringBudget/ranks, minDefaultRing), maxDefaultRing)
	}
	l := layout{ranks: ranks, dataSize: 1 << bits.Len(uint(max(ringSize, minRing)-1))}
	l.controlSize = shm.RoundUp(lineSize+8*l.senderWords(), 2*lineSize) // Processors fetch lines in pairs.
	l.cellsSize = min(max(l.dataSize/16, pageSize), 8*pageSize)
	return l
}

func (l layout) senderWords() int { return (l.ranks + 63) / 64 }
func (l layout) ringsStart() int  { return shm.RoundUp(l.ranks*l.controlSize, pageSize) }
func (l layout) size() int        { return l.ringsStart() + l.ranks*l.ranks*(l.cellsSize+l.dataSize) }

// maxFrame leaves room for a frame even when the reader holds back all the credit that it may.
func (l layout) maxFrame() int { return l.dataSize / 4 }

func (l layout) control(segment []byte, localRank int) controlBlock {
	b := segment[localRank*l.controlSize:]
	return controlBlock{shm.At[controlHeader](b), shm.Slice[atomic.Uint64](b[lineSize:], l.senderWords())}
}

func (l layout) ring(segment []byte, from, to int) ring {
	b := segment[l.ringsStart()+(to*l.ranks+from)*(l.cellsSize+l.dataSize):]
	const creditSize = 2 * lineSize
	return ring{
		credit: shm.At[atomic.Uint64](b),
		cells:  shm.Slice[cell](b[creditSize:], (l.cellsSize-creditSize)/lineSize),
		data:   b[l.cellsSize:][:l.dataSize],
	}
}

// A controlBlock is what a rank shows to all the others. It is seldom written, so all keep it in cache.
type controlBlock struct {
	*controlHeader
	newSenders []atomic.Uint64 // A rank sets its bit when it begins to send, and the owner clears it.
}

type controlHeader struct {
	armed         atomic.Uint32 // The owner may be asleep, and whoever clears this must wake it.
	announcements atomic.Uint32 // It counts the bits ever set in newSenders.
	stopped       atomic.Uint32 // The owner's engine has stopped.

	// The owner keeps this random number at that private address too, which proves that a process is the owner.
	cookie, cookieAddress atomic.Uint64
}

func (d controlBlock) announce(localRank int) {
	d.newSenders[localRank/64].Or(1 << (localRank % 64))
	d.announcements.Add(1)
}

// disarm reports whether the caller must wake the owner, with Env.Ring.
func (d *controlHeader) disarm() bool { return d.armed.Load() != 0 && d.armed.Swap(0) != 0 }
