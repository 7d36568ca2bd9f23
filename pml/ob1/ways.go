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

const (
	// The first message of a way pays for the caches as the last way left them.
	heatsPerWay = 3
	firstRest   = 64
	longestRest = 1024
)

// start returns the way for a receive, from those allowed.
func (w *wayChooser) start(recv *receive, allowed btl.Way, sending bool) btl.Way {
	if w.inFlight++; w.inFlight > 1 && w.current&allowed != 0 {
		return w.current
	}
	ways := bits.OnesCount8(uint8(allowed))
	c := &w.oneWay[bits.Len(uint(recv.size))]
	if sending {
		c = &w.bothWays[bits.Len(uint(recv.size))]
	}
	switch {
	case ways == 1:
		w.current = allowed
	case c.rest > 0 && c.best&allowed != 0:
		c.rest--
		w.current = c.best
	default:
		w.current = nthWay(allowed, c.heat/heatsPerWay%ways)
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
		w.race.record(w.current, recv.peer.limits.Ways, float64(time.Since(w.began))/float64(recv.size))
	}
}

func (c *sizeClass) record(way, allowed btl.Way, cost float64) {
	if c.heat == 0 || cost < c.bestCost {
		c.best, c.bestCost = way, cost
	}
	if c.heat++; c.heat >= heatsPerWay*bits.OnesCount8(uint8(allowed)) {
		c.heat = 0
		c.lastRest = min(max(2*c.lastRest, firstRest), longestRest)
		c.rest = c.lastRest
	}
}
