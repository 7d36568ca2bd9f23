package psm2

import (
	"math"
	"time"

	"github.com/starling-mpi/starling/job"
)

// timerSlack is how late a timer of the Go runtime may fire. The engine is woken that much early and
// polls for the rest, so that a delay of microseconds does not become one of a millisecond.
const timerSlack = time.Millisecond

// delays models a rank's full-duplex link to a switch. Each end uses only its own clock.
//
// A packet leaves when those before it have had their time on the sender's link. It then takes its
// own time on the receiver's link, and then the latency. So a lone message pays for its size once,
// and both one rank that sends to many and many that send to one share a link. A CTS takes no
// bandwidth, as on a real link it would slip in between the pieces of a long message.
type delays struct {
	latency   time.Duration
	bandwidth int
	epoch     time.Time

	outFree, inFree time.Duration // By these times each direction has carried all that it was given.
	// Each queue is in order of due time.
	outgoing, incoming, incomingCTS packetQueue
	timer                           *time.Timer
}

func (d *delays) active() bool { return d.latency > 0 || d.bandwidth > 0 }

// now reads the clock only if it matters.
func (d *delays) now() time.Duration {
	if !d.active() {
		return 0
	}
	return time.Since(d.epoch)
}

func (d *delays) timeOnLink(p *packet) time.Duration {
	if d.bandwidth == 0 {
		return 0
	}
	return time.Duration(p.wireSize()) * time.Second / time.Duration(d.bandwidth)
}

// holdOutgoing takes a packet if it cannot leave yet.
func (d *delays) holdOutgoing(p *packet) bool {
	if d.bandwidth == 0 || p.kind == cts {
		return false
	}
	now := d.now()
	p.due = max(now, d.outFree)
	d.outFree = p.due + d.timeOnLink(p)
	if p.due == now && d.outgoing.first == nil {
		return false
	}
	d.outgoing.push(p)
	return true
}

// holdIncoming takes a packet, which began to come in at since, if it has to be delayed.
func (d *delays) holdIncoming(p *packet, since time.Duration) bool {
	switch {
	case !d.active():
		return false
	case p.kind == cts:
		p.due = since + d.latency
		d.incomingCTS.push(p)
	default:
		d.inFree = max(since, d.inFree) + d.timeOnLink(p)
		p.due = max(d.inFree, d.now()) + d.latency
		d.incoming.push(p)
	}
	return true
}

const never = time.Duration(math.MaxInt64)

func (q *packetQueue) nextDue() time.Duration {
	if q.first == nil {
		return never
	}
	return q.first.due
}

func (e *Endpoint) releaseDue() {
	d := &e.delays
	now := d.now()
	for d.outgoing.nextDue() <= now {
		e.depart(d.outgoing.pop())
	}
	for d.incomingCTS.nextDue() <= now {
		e.inbox.push(d.incomingCTS.pop())
	}
	for d.incoming.nextDue() <= now {
		e.inbox.push(d.incoming.pop())
	}
}

// arm reports whether the engine may sleep, and has it woken for the next packet that falls due.
func (d *delays) arm(engine *job.Engine) (idle bool) {
	due := min(d.outgoing.nextDue(), d.incoming.nextDue(), d.incomingCTS.nextDue())
	if due == never {
		return true
	}
	switch sleep := due - d.now() - timerSlack; {
	case sleep <= 0:
		return false
	case d.timer == nil:
		d.timer = time.AfterFunc(sleep, engine.Wake)
	default:
		d.timer.Reset(sleep)
	}
	return true
}

func (d *delays) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
}
