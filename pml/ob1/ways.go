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
	classes [bits.UintSize]sizeClass

	// Only a message that starts alone is timed. Those that join it go the same way.
	inFlight int
	joined   int // bytes
	current  btl.Way
	timed    *receive
	class    *sizeClass // that it is in
	ways     int        // in the race
	checking bool       // on a winner, and not in a race
	began    time.Time
}

type sizeClass struct {
	best     btl.Way
	bestCost float64 // nanoseconds a byte
	heat     int     // messages timed in this race
	rest     int     // messages from the last race to the next
	rested   int
	slow     int // checks in a row that the winner has failed
}

const (
	// A trial of a slow way must not take a long burst with it. Past this many bytes a burst is split, as
	// that keeps both cores busy and fetches no line twice, wherever the cores are.
	longestBurst = 4 << 20

	// Between two races pass this many times the messages of one.
	firstRest, longestRest = 8, 128

	// A winner can become far slower, as when a rank moves to a distant core. So a long rest times a
	// message now and then, and ends after a few that took twice as long.
	messagesPerCheck, slowChecks = 8, 3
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
// huge pages ends the rest between two races.
func (w *wayChooser) start(recv *receive, allowed btl.Way, sending, promoted bool) btl.Way {
	// In an exchange both cores are busy, so no way can share out the work. A race would only let each
	// rank push its half onto the other.
	if sending && allowed&btl.WayRead != 0 {
		allowed = btl.WayRead
	}
	c := &w.classes[bits.Len(uint(recv.size))]
	if promoted {
		c.rested = c.rest
	}
	if w.inFlight++; w.inFlight > 1 && w.current&allowed != 0 {
		if w.joined += recv.size; w.joined > longestBurst && allowed&btl.WaySplit != 0 {
			return btl.WaySplit
		}
		return w.current
	}
	w.joined = 0
	ways, heats := bits.OnesCount8(uint8(allowed)), heatsPerWay(recv.size)
	switch {
	case ways == 1:
		w.current = allowed
		return w.current
	case c.rested < c.rest && c.best&allowed != 0:
		w.current = c.best
		if c.rested++; c.rested%messagesPerCheck != 0 || c.rested < firstRest*ways*heats {
			return w.current
		}
		w.checking = true
	default:
		w.current, w.checking = nthWay(allowed, c.heat/heats%ways), false
	}
	w.timed, w.class, w.ways, w.began = recv, c, ways, time.Now()
	return w.current
}

func nthWay(set btl.Way, n int) btl.Way {
	for range n {
		set &= set - 1
	}
	return set & -set
}

func (w *wayChooser) finish(recv *receive) {
	if w.inFlight--; w.timed != recv {
		return
	}
	w.timed = nil
	cost := float64(time.Since(w.began)) / float64(recv.size)
	if w.checking {
		w.class.check(cost)
	} else {
		w.class.record(w.current, cost, w.ways, heatsPerWay(recv.size))
	}
}

func (c *sizeClass) record(way btl.Way, cost float64, ways, heats int) {
	if warm := heats / 2; c.heat == warm || c.heat%heats >= warm && cost < c.bestCost {
		c.best, c.bestCost = way, cost
	}
	if c.heat++; c.heat >= ways*heats {
		c.rest = min(max(2*c.rest, firstRest*c.heat), longestRest*c.heat)
		c.heat, c.rested, c.slow = 0, 0, 0
	}
}

func (c *sizeClass) check(cost float64) {
	if cost < 2*c.bestCost {
		c.slow = 0
	} else if c.slow++; c.slow == slowChecks {
		c.rested = c.rest
	}
}
