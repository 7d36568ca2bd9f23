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
//
// Messages that overlap are a burst. They share a protocol and are timed together, as one sample. A long
// burst outgrows the caches and has another winner, so its head and its tail are chosen for apart.
type protocolChooser struct {
	head, tail batch
	exchanges  int // So many more receives count as part of an exchange.
}

// A batch is the messages in flight that share a protocol. The size of the first picks the class.
type batch struct {
	classes  [bits.UintSize]sizeClass
	inFlight int
	bytes    int // It counts the whole burst so far.
	protocol btl.Way

	class     *sizeClass // It is nil unless the batch is timed.
	protocols int        // This many take part in the trial,
	samples   int        // with this many samples each.
	checking  bool       // The batch checks a winner, and is no sample of a trial.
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
	// A burst's head ends after this many bytes.
	longestHead = 4 << 20
	// The first tail that a protocol moves may pay for page faults, so it does not count.
	samplesPerTail = 2

	// A halo in three dimensions has this many messages.
	receivesPerExchange = 6

	// So many bytes push each other out of the caches before the program can read them.
	outgrowsCaches = 8 << 20

	// An interval has this many times the messages of a trial.
	firstInterval, longestInterval = 8, 128

	// A winner can become far slower, as when a rank moves to a distant core. So a long interval times a
	// message now and then, and ends after a few that took twice as long.
	messagesPerCheck, slowChecks = 8, 3
)

// samplesPerProtocol returns how many messages each protocol moves in a trial. The first half do not count: they pay
// for the caches as the last protocol left them, which for the ring lasts a whole lap.
func samplesPerProtocol(size int) int {
	const warmUp = 1 << 20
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
	if (sending || ch.exchanges > 0) && allowed&btl.WayRead != 0 {
		allowed = btl.WayRead
	}
	ch.exchanges = max(ch.exchanges-1, 0)
	if allowed&(allowed-1) == 0 {
		return allowed
	}
	b, class := &ch.head, bits.Len(uint(recv.size))
	if promoted {
		b.classes[class].elapsed = b.classes[class].interval
	}
	switch {
	case ch.tail.inFlight > 0:
		b = &ch.tail
	case b.inFlight == 0:
		b.begin(class, allowed, samplesPerProtocol(recv.size), 0)
	case b.bytes >= longestHead:
		b = &ch.tail
		b.begin(class, allowed&^btl.WayRead, samplesPerTail, ch.head.bytes) // Reading would leave the sender's core idle.
	}
	b.inFlight++
	b.bytes += recv.size
	recv.batch = b
	if b.protocol&allowed == 0 { // It was chosen for another peer.
		return nthProtocol(allowed, 0)
	}
	return b.protocol
}

// begin chooses the protocol of a batch that has so many bytes ahead of it.
func (b *batch) begin(class int, allowed btl.Way, samples, ahead int) {
	c, protocols := &b.classes[class], bits.OnesCount8(uint8(allowed))
	b.class, b.bytes, b.checking = nil, ahead, c.elapsed < c.interval
	if b.checking {
		b.protocol = c.best
		if c.elapsed++; c.elapsed%messagesPerCheck != 0 || c.elapsed < firstInterval*protocols*samples {
			return
		}
	} else {
		b.protocol = nthProtocol(allowed, c.sampled/samples%protocols)
	}
	b.class, b.protocols, b.samples, b.began = c, protocols, samples, time.Now()
}

func nthProtocol(set btl.Way, n int) btl.Way {
	for range n {
		set &= set - 1
	}
	return set & -set
}

// finish notes that a receive has ended. A rank that is late for an exchange matches its messages before it starts
// to send, and only now shows that it was in one. It is likely to be so again.
func (ch *protocolChooser) finish(recv *receive, sending bool) {
	if sending {
		ch.exchanges = receivesPerExchange
	}
	if recv.batch != nil {
		recv.batch.finish()
	}
}

func (b *batch) finish() {
	if b.inFlight--; b.inFlight > 0 || b.class == nil {
		return
	}
	cost := float64(time.Since(b.began)) / float64(b.bytes)
	if b.checking {
		b.class.check(cost)
	} else {
		b.class.record(b.protocol, cost, b.protocols, b.samples)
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
