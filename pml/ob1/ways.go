package ob1

import (
	"math/bits"
	"time"

	"github.com/starling-mpi/starling/btl"
)

// A wayChooser finds the fastest way to move large messages over one transport, by trying them.
//
// Which way wins differs between processors by a factor of two in either direction, and depends on
// the size, on what is in the caches and on whether senders are busy. So for each power of two it
// holds a race now and then: each way moves a few messages, and the best time decides.
type wayChooser struct {
	// A rank that is sending too has senders that are receiving too, so that is another race.
	oneWay, bothWays [bits.UintSize]sizeClass

	// Only a message that starts alone is timed. Those that join it go the same way.
	inFlight int
	current  btl.Way
	timed    *receive
	race     *sizeClass // that it is in
	began    time.Time
}

type sizeClass struct {
	best     btl.Way
	bestCost float64 // nanoseconds a byte
	heat     int     // messages timed in this race
	rest     int     // messages until the next race
	lastRest int
}

// Between two races pass this many times the messages of one.
const (
	firstRest   = 8
	longestRest = 128
)

// heatsPerWay returns how many messages each way moves in a race. The first half do not count: they pay
// for the caches as the last way left them, which for the ring lasts a whole lap.
func heatsPerWay(size int) int {
	const warmUp, outgrowsCaches = 1 << 20, 8 << 20
	if size >= outgrowsCaches {
		return 1
	}
	return min(max(2*warmUp>>(bits.Len(uint(size))-1), 3), 32)
}

// start returns the way for a receive, from those allowed. A receive whose memory has just moved to
// huge pages starts a new race.
func (w *wayChooser) start(recv *receive, allowed btl.Way, sending, promoted bool) btl.Way {
	c := &w.oneWay[bits.Len(uint(recv.size))]
	if sending {
		c = &w.bothWays[bits.Len(uint(recv.size))]
	}
	if promoted && c.heat == 0 {
		c.rest = 0
	}
	if w.inFlight++; w.inFlight > 1 && w.current&allowed != 0 {
		return w.current
	}
	switch ways := bits.OnesCount8(uint8(allowed)); {
	case ways == 1:
		w.current = allowed
	case c.rest > 0 && c.best&allowed != 0:
		c.rest--
		w.current = c.best
	default:
		w.current = nthWay(allowed, c.heat/heatsPerWay(recv.size)%ways)
		w.timed, w.race, w.began = recv, c, time.Now()
	}
	return w.current
}

func nthWay(set btl.Way, n int) btl.Way {
	for range n {
		set &= set - 1
	}
	return set & -set
}

func (w *wayChooser) finish(recv *receive) {
	w.inFlight--
	if w.timed == recv {
		w.timed = nil
		w.race.record(w.current, recv.peer.limits.Ways, recv.size, time.Since(w.began))
	}
}

func (c *sizeClass) record(way, allowed btl.Way, size int, took time.Duration) {
	heats, cost := heatsPerWay(size), float64(took)/float64(size)
	if warm := heats / 2; c.heat == warm || c.heat%heats >= warm && cost < c.bestCost {
		c.best, c.bestCost = way, cost
	}
	if c.heat++; c.heat >= heats*bits.OnesCount8(uint8(allowed)) {
		c.lastRest = min(max(2*c.lastRest, firstRest), longestRest)
		c.heat, c.rest = 0, c.heat*c.lastRest
	}
}
