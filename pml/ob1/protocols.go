package ob1

import (
	"math/bits"
	"time"

	"github.com/starling-mpi/starling/btl"
)

// A protocolChooser finds the fastest protocol for large messages over one transport, by trying them.
//
// Which one wins differs between processors by a factor of two in either direction, and depends on
// the size, on what is in the caches and on whether senders are busy. So for each power of two it
// runs a trial now and then: each protocol moves a few timed messages, its samples, and the best time
// decides. The winner serves for an interval, which doubles from trial to trial.
type protocolChooser struct {
	classes [bits.UintSize]sizeClass

	// Only a message that starts alone is timed. Those that join it use the same protocol.
	inFlight  int
	joined    int // This many bytes have joined it.
	current   btl.Way
	timed     *receive
	class     *sizeClass // The timed message is in this class.
	protocols int        // This many take part in the trial.
	checking  bool       // The timed message checks a winner, and is no sample of a trial.
	began     time.Time
}

type sizeClass struct {
	best     btl.Way
	bestCost float64 // It is in nanoseconds a byte.
	sampled  int     // This trial has taken so many samples.
	interval int     // So many messages pass between the last trial and the next.
	elapsed  int
	slow     int // The winner has failed so many checks in a row.
}

const (
	// A trial of a slow protocol must not take a long burst with it. Past this many bytes a burst is split, as
	// that keeps both cores busy and fetches no line twice, wherever the cores are.
	longestBurst = 4 << 20

	// An interval has this many times the messages of a trial.
	firstInterval, longestInterval = 8, 128

	// A winner can become far slower, as when a rank moves to a distant core. So a long interval times a
	// message now and then, and ends after a few that took twice as long.
	messagesPerCheck, slowChecks = 8, 3
)

// samplesPerProtocol returns how many messages each protocol moves in a trial. The first half do not count: they pay
// for the caches as the last protocol left them, which for the ring lasts a whole lap.
func samplesPerProtocol(size int) int {
	const warmUp, outgrowsCaches = 1 << 20, 8 << 20
	if size >= outgrowsCaches {
		return 1
	}
	return min(max(2*warmUp>>(bits.Len(uint(size))-1), 3), 32)
}

// start returns the protocol for a receive, from those allowed. A receive whose memory has just moved to
// huge pages ends the interval between two trials.
func (ch *protocolChooser) start(recv *receive, allowed btl.Way, sending, promoted bool) btl.Way {
	// In an exchange both cores are busy, so no protocol can share out the work. A trial would only let each
	// rank push its half onto the other.
	if sending && allowed&btl.WayRead != 0 {
		allowed = btl.WayRead
	}
	c := &ch.classes[bits.Len(uint(recv.size))]
	if promoted {
		c.elapsed = c.interval
	}
	if ch.inFlight++; ch.inFlight > 1 && ch.current&allowed != 0 {
		if ch.joined += recv.size; ch.joined > longestBurst && allowed&btl.WaySplit != 0 {
			return btl.WaySplit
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

func nthProtocol(set btl.Way, n int) btl.Way {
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

func (c *sizeClass) record(protocol btl.Way, cost float64, protocols, samples int) {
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
