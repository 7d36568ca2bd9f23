package ob1

import (
	"math/bits"
	"time"

	"github.com/starling-mpi/starling/btl"
)

// A protocolChooser finds the fastest way to move large messages over one transport, by trying them.
//
// Which way wins differs between processors by a factor of two in either direction, and depends on
// the size, on what is in the caches and on whether senders are busy. So for each power of two it
// holds a race now and then: each way moves a few messages, and the best time decides.
type protocolChooser struct {
	classes [bits.UintSize]sizeClass

	// Only a message that starts alone is timed. Those that join it go the same way.
	inFlight  int
	joined    int // bytes
	current   btl.Protocol
	timed     *receive
	class     *sizeClass // that it is in
	protocols int        // in the race
	checking  bool       // on a winner, and not in a race
	began     time.Time
}

type sizeClass struct {
	best     btl.Protocol
	bestCost float64 // nanoseconds a byte
	sampled  int     // messages timed in this race
	interval int     // messages from the last race to the next
	elapsed  int
	slow     int // checks in a row that the winner has failed
}

const (
	// A trial of a slow way must not take a long burst with it. Past this many bytes a burst is split, as
	// that keeps both cores busy and fetches no line twice, wherever the cores are.
	longestBurst = 4 << 20

	// Between two races pass this many times the messages of one.
	firstInterval, longestInterval = 8, 128

	// A winner can become far slower, as when a rank moves to a distant core. So a long rest times a
	// message now and then, and ends after a few that took twice as long.
	messagesPerCheck, slowChecks = 8, 3
)

// samplesPerProtocol returns how many messages each way moves in a race. The first half do not count: they pay
// for the caches as the last way left them, which for the ring lasts a whole lap.
func samplesPerProtocol(size int) int {
	const warmUp, outgrowsCaches = 1 << 20, 8 << 20
	if size >= outgrowsCaches {
		return 1
	}
	return min(max(2*warmUp>>(bits.Len(uint(size))-1), 3), 32)
}

// start returns the way for a receive, from those allowed. A receive whose memory has just moved to
// huge pages ends the rest between two races.
func (ch *protocolChooser) start(recv *receive, allowed btl.Protocol, sending, promoted bool) btl.Protocol {
	// In an exchange both cores are busy, so no way can share out the work. A race would only let each
	// rank push its half onto the other.
	if sending && allowed&btl.ProtocolRead != 0 {
		allowed = btl.ProtocolRead
	}
	c := &ch.classes[bits.Len(uint(recv.size))]
	if promoted {
		c.elapsed = c.interval
	}
	if ch.inFlight++; ch.inFlight > 1 && ch.current&allowed != 0 {
		if ch.joined += recv.size; ch.joined > longestBurst && allowed&btl.ProtocolSplit != 0 {
			return btl.ProtocolSplit
		}
		return ch.current
	}
	ch.joined = 0
	protocols, samples := bits.OnesCount8(uint8(allowed)), samplesPerProtocol(recv.size)
	switch {
	case protocols == 1:
		ch.current = allowed
		return ch.current
	case c.elapsed < c.interval && c.best&allowed != 0:
		ch.current = c.best
		if c.elapsed++; c.elapsed%messagesPerCheck != 0 || c.elapsed < firstInterval*protocols*samples {
			return ch.current
		}
		ch.checking = true
	default:
		ch.current, ch.checking = nthProtocol(allowed, c.sampled/samples%protocols), false
	}
	ch.timed, ch.class, ch.protocols, ch.began = recv, c, protocols, time.Now()
	return ch.current
}

func nthProtocol(set btl.Protocol, n int) btl.Protocol {
	for range n {
		set &= set - 1
	}
	return set & -set
}

func (ch *protocolChooser) finish(recv *receive) {
	if ch.inFlight--; ch.timed != recv {
		return
	}
	ch.timed = nil
	cost := float64(time.Since(ch.began)) / float64(recv.size)
	if ch.checking {
		ch.class.check(cost)
	} else {
		ch.class.record(ch.current, cost, ch.protocols, samplesPerProtocol(recv.size))
	}
}

func (c *sizeClass) record(protocol btl.Protocol, cost float64, protocols, samples int) {
	if warm := samples / 2; c.sampled == warm || c.sampled%samples >= warm && cost < c.bestCost {
		c.best, c.bestCost = protocol, cost
	}
	if c.sampled++; c.sampled >= protocols*samples {
		c.interval = min(max(2*c.interval, firstInterval*c.sampled), longestInterval*c.sampled)
		c.sampled, c.elapsed, c.slow = 0, 0, 0
	}
}

func (c *sizeClass) check(cost float64) {
	if cost < 2*c.bestCost {
		c.slow = 0
	} else if c.slow++; c.slow == slowChecks {
		c.elapsed = c.interval
	}
}
