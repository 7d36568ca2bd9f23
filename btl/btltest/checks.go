package btltest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/starling-mpi/starling/btl"
)

// A check tries one part of the contract. Every check also holds each frame to what was sent, each
// call of the Sink to its circumstances, and Close to leaving nothing.
type check struct {
	name  string
	ranks int
	run   func(*testJob) error // If it is nil, the transport is not even started.
}

var checks = []check{
	{"CloseWithoutStart", 2, nil},
	{"ReceiveWithoutConnect", 2, checkOneWay},
	{"Sizes", 2, checkSizes},
	{"Order", 3, checkOrder},
	{"FullThenWritable", 2, checkFull},
	{"SendFromDeliver", 3, checkRelay},
	{"More", 2, checkMore},
	{"SleepAndWake", 2, checkSleep},
	{"FirstContact", 8, checkFirstContact},
	{"Streamer", 2, checkStreamer},
	{"Peeker", 2, checkPeeker},
	{"Copier", 2, checkCopier},
	{"CloseInFlight", 3, checkCloseInFlight},
}

func checkOneWay(j *testJob) error {
	j.ranks[1].send(0, frameSpec{size: 1}, frameSpec{size: btl.MinFrame})
	return j.awaitArrival()
}

// greet sends one frame each way between ranks 0 and 1, and returns the route from 0 to 1.
func (j *testJob) greet() (*route, error) {
	j.ranks[0].send(1, frameSpec{size: 8})
	j.ranks[1].send(0, frameSpec{size: 8})
	return j.ranks[0].routes[1], j.awaitArrival()
}

// checkSizes sends every size up to a page and a bit, and beyond that those near a power of two or
// the limit, and some between.
func checkSizes(j *testJob) error {
	rt, err := j.greet()
	if err != nil {
		return err
	}
	const everySizeUpTo, near = 4200, 17
	limit := rt.limits.MaxFrame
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
	j.ranks[0].send(1, specs...)
	return j.awaitArrival()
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
func (j *testJob) sendToAll(bursts, frames int) {
	var wg sync.WaitGroup
	for _, r := range j.ranks {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(r.id), 0))
			var reached []*route
			r.locked(func() {
				reached = slices.DeleteFunc(slices.Clone(r.routes), func(rt *route) bool { return !rt.connect() })
			})
			for range bursts {
				r.locked(func() {
					for _, rt := range reached {
						rt.send(randomSpecs(random, frames, rt.limits.MaxFrame)...)
					}
					r.env.Driver().Try() // A program's calls poll too, beside the engine's own goroutine.
				})
			}
		})
	}
	wg.Wait()
}

func checkOrder(j *testJob) error {
	j.sendToAll(40, 10)
	return j.awaitArrival()
}

func checkFirstContact(j *testJob) error {
	j.sendToAll(1, 3)
	return j.awaitArrival()
}

func checkCloseInFlight(j *testJob) error {
	j.sendToAll(1, 200)
	return nil
}

// checkFull fills the endpoint for a rank that does not poll. The sender then sleeps, and must be woken
// when the receiver makes room.
func checkFull(j *testJob) error {
	rt, err := j.greet()
	for round := 0; round < 2 && err == nil; round++ {
		rt.to.locked(func() { err = j.fill(rt) })
		err = cmp.Or(err, j.awaitArrival())
	}
	return err
}

func (j *testJob) fill(rt *route) error {
	const step, tooMuch = 1 << 20, 256 << 20
	frames := slices.Repeat([]frameSpec{{size: rt.limits.MaxFrame}}, step/rt.limits.MaxFrame+1)
	for range tooMuch / step {
		rt.from.send(rt.to.id, frames...)
		if err := j.awaitSleep(rt.from); err != nil || rt.full.Load() {
			return err
		}
		j.progress.Add(1)
	}
	return fmt.Errorf("the transport took %d MiB for a rank that does not poll, and is still not full", tooMuch>>20)
}

// checkRelay passes frames round the ranks, and back to their senders, from within Deliver. That is
// also where most ranks first call Connect.
func checkRelay(j *testJob) error {
	const tokens, hops = 4, 50
	var pass func(r *rank, hop int)
	pass = func(r *rank, hop int) {
		next := j.ranks[(r.id+1)%len(j.ranks)]
		r.routes[next.id].send(frameSpec{size: 1 + hop, more: hop%2 == 0, onArrival: func() {
			next.routes[r.id].send(frameSpec{size: btl.MinFrame})
			if hop < hops {
				pass(next, hop+1)
			}
		}})
	}
	for range tokens {
		j.ranks[0].locked(func() { pass(j.ranks[0], 0) })
	}
	return j.awaitArrival()
}

// checkMore promises more frames, and sends none.
func checkMore(j *testJob) error {
	for _, count := range []int{1, 1, 2, 3, 100} {
		j.ranks[0].send(1, slices.Repeat([]frameSpec{{size: 24, more: true}}, count)...)
		if err := j.awaitArrival(); err != nil {
			return err
		}
	}
	return nil
}

// checkSleep sends to ranks that have just gone to sleep, and then sees that they stay asleep.
func checkSleep(j *testJob) error {
	for round := range 20 {
		from, to := j.ranks[round/2%2], j.ranks[1-round/2%2]
		if err := j.awaitSleep(to); err != nil {
			return err
		}
		from.send(to.id, frameSpec{size: 8})
		if err := j.awaitArrival(); err != nil {
			return err
		}
	}
	return j.awaitRest(j.ranks[0])
}

// awaitRest waits for a stretch of time in which a rank is not polled.
func (j *testJob) awaitRest(r *rank) error {
	const stretch, tooManyPolls = 50 * time.Millisecond, 1000
	if err := j.awaitSleep(r); err != nil {
		return err
	}
	start := r.polls.Load()
	for before := int64(-1); before != r.polls.Load(); time.Sleep(stretch) {
		if before = r.polls.Load(); before-start > tooManyPolls {
			return fmt.Errorf("an idle rank was polled %d times: is the descriptor that Arm returns always readable?", before-start)
		}
		j.progress.Add(1)
	}
	return context.Cause(j.ctx)
}
