package btltest

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/harness"
)

func checkOneWay(n *network) {
	n.ranks[1].send(0, frameSpec{size: 1}, frameSpec{size: btl.MinFrame})
	n.awaitArrival()
}

// greet sends one frame each way between ranks 0 and 1, and returns the route from 0 to 1.
func (n *network) greet() *route {
	n.ranks[0].send(1, frameSpec{size: 8})
	n.ranks[1].send(0, frameSpec{size: 8})
	n.awaitArrival()
	return n.ranks[0].routes[1]
}

// checkSizes sends every size up to a page and a bit, and beyond that those near a power of two or
// the limit, and some between.
func checkSizes(n *network) {
	const everySizeUpTo, near = 4200, 17
	limit := n.greet().limits.MaxFrame
	var specs []frameSpec
	add := func(from, to, step int) {
		for size := max(from, 1); size <= min(to, limit); size += step {
			specs = append(specs, frameSpec{size: size})
		}
	}
	add(1, everySizeUpTo, 1)
	for power := 8192; power < limit; power *= 2 {
		add(power-near, power+near, 1)
	}
	add(everySizeUpTo, limit, limit/32|1)
	add(limit-near, limit, 1)
	n.ranks[0].send(1, specs...)
	n.awaitArrival()
}

// randomSpecs are mostly small, as in a real program.
func randomSpecs(random *rand.Rand, count, maxFrame int) []frameSpec {
	specs := make([]frameSpec, count)
	for i := range specs {
		limit := btl.MinFrame
		if random.IntN(16) == 0 {
			limit = maxFrame
		}
		specs[i] = frameSpec{size: 1 + random.IntN(limit), more: random.IntN(2) == 0}
	}
	return specs
}

// sendToAll has every rank send to every rank that it reaches, all at the same time.
func (n *network) sendToAll(bursts, frames int) {
	n.Each(func(r *harness.Rank) {
		random := rand.New(rand.NewPCG(uint64(r.ID), 0))
		reached := slices.Clone(n.ranks[r.ID].routes)
		r.Locked(func() { reached = slices.DeleteFunc(reached, func(rt *route) bool { return !rt.connect() }) })
		for range bursts {
			r.Locked(func() {
				for _, rt := range reached {
					rt.send(randomSpecs(random, frames, rt.limits.MaxFrame)...)
				}
				r.Engine.Try() // A program's calls poll too, beside the engine's own goroutine.
			})
		}
	})
}

func checkOrder(n *network) {
	n.sendToAll(40, 10)
	n.awaitArrival()
}

func checkFirstContact(n *network) {
	n.sendToAll(1, 3)
	n.awaitArrival()
}

func checkCloseInFlight(n *network) { n.sendToAll(1, 200) }

// checkFull fills the endpoint for a rank that does not poll. The sender then sleeps, and must be woken
// when the receiver makes room.
func checkFull(n *network) {
	rt := n.greet()
	for range 2 {
		rt.to.Locked(rt.fill)
		n.awaitArrival()
	}
}

// fill sends until the endpoint is full. It needs the receiver's lock.
func (rt *route) fill() {
	const step, tooMuch = 1 << 20, 256 << 20
	frames := slices.Repeat([]frameSpec{{size: rt.limits.MaxFrame}}, step/rt.limits.MaxFrame+1)
	for range tooMuch / step {
		rt.from.send(rt.to.ID, frames...)
		if rt.from.AwaitSleep(); rt.full.Load() {
			return
		}
	}
	rt.from.Fatalf("the transport took %d MiB for a rank that does not poll, and is still not full", tooMuch>>20)
}

// checkRelay passes frames round the ranks, and back to their senders, from within Deliver. That is
// also where most ranks first call Connect.
func checkRelay(n *network) {
	const tokens, hops = 4, 50
	var pass func(r *rank, hop int)
	pass = func(r *rank, hop int) {
		next := n.ranks[(r.ID+1)%len(n.ranks)]
		r.routes[next.ID].send(frameSpec{size: 1 + hop, more: hop%2 == 0, onArrival: func() {
			next.routes[r.ID].send(frameSpec{size: btl.MinFrame})
			if hop < hops {
				pass(next, hop+1)
			}
		}})
	}
	for range tokens {
		n.ranks[0].Locked(func() { pass(n.ranks[0], 0) })
	}
	n.awaitArrival()
}

// checkMore promises more frames, and sends none.
func checkMore(n *network) {
	for _, count := range []int{1, 1, 2, 3, 100} {
		n.ranks[0].send(1, slices.Repeat([]frameSpec{{size: 24, more: true}}, count)...)
		n.awaitArrival()
	}
}

// checkSleep sends to ranks that have just gone to sleep, and then waits for a stretch of time without a poll.
func checkSleep(n *network) {
	for round := range 20 {
		from, to := n.ranks[round/2%2], n.ranks[1-round/2%2]
		to.AwaitSleep()
		from.send(to.ID, frameSpec{size: 8})
		n.awaitArrival()
	}

	const stretch, tooManyPolls = 50 * time.Millisecond, 1000
	r := n.ranks[0]
	r.AwaitSleep()
	for start, before := r.Polls(), int64(-1); before != r.Polls(); time.Sleep(stretch) {
		before = r.Polls()
		r.Require(before-start <= tooManyPolls, "it was polled %d times while idle: is the descriptor that Arm returns always readable?", before-start)
		n.Progress()
	}
}
