package pmltest

import (
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// awaitRest returns once the engine has slept for a while without a poll.
func (c comm) awaitRest() {
	c.AwaitSleep()
	c.Await(func() bool {
		before := c.Polls()
		time.Sleep(5 * time.Millisecond)
		return before == c.Polls()
	}, "rank %d does not stay asleep, though it is idle", c.ID)
}

// done leaves it to the engine's own goroutine to complete a request.
func (c comm) done(r *job.Request) (done <-chan struct{}) {
	c.Locked(func() { done = c.Engine.Done(r) })
	return done
}

// Rank 1 is asleep, with a receive or a send pending, when rank 0 does its part.
func checkSleepAndWake(c comm) {
	sleepThrough := func(r *job.Request) {
		done := c.done(r)
		c.awaitRest()
		c.Barrier()
		c.await(done)
	}
	for _, size := range []int{small, large} {
		toSleeper, fromSleeper := message{0, 1, size, 0}, message{1, 2, size, 0}
		if c.me == 0 {
			c.Barrier()
			c.wait(c.send(toSleeper, 1, pml.Sync))
			c.Barrier()
			c.take(fromSleeper)
		} else {
			posted := c.recv(size, 0, toSleeper.tag)
			sleepThrough(posted.request)
			c.expect(posted, toSleeper)
			sleepThrough(c.send(fromSleeper, 0, pml.Sync|pml.More))
		}
	}

	// Sleeps begin at every moment around the arrival of a message.
	for serial := range 100 {
		ping, pong := message{0, 3, small, serial}, message{1, 3, small, serial}
		mine, theirs := []message{ping, pong}[c.me], []message{pong, ping}[c.me]
		posted := c.recv(small, theirs.from, theirs.tag)
		if c.me == 0 {
			c.wait(c.send(mine, 1, 0))
		}
		c.await(c.done(posted.request))
		c.expect(posted, theirs)
		if c.me == 1 {
			c.wait(c.send(mine, 0, 0))
		}
	}
}

func checkGoroutines(c comm) {
	c.concurrently(8, func(tag int) {
		for size := 1; size <= large; size = size*3 + tag {
			for serial := range 3 {
				ping, pong := message{0, tag, size, serial}, message{1, tag, size, serial}
				if c.me == 0 {
					c.wait(c.send(ping, 1, 0))
					c.take(pong)
				} else {
					c.take(ping)
					c.wait(c.send(pong, 0, 0))
				}
			}
		}
	})
}

// Each message goes to exactly one of the goroutines that compete for them.
func checkClaimingGoroutines(c comm) {
	const goroutines, each = 8, 25
	nth := func(tag int) message { return message{0, tag, tag * tag, 0} }
	var taken [goroutines * each]atomic.Bool
	c.concurrently(goroutines, func(g int) {
		for i := range each {
			if c.me == 0 {
				c.wait(c.send(nth(g*each+i), 1, 0))
				continue
			}
			claim := c.probe(pml.AnySource, pml.AnyTag, true)
			tag := claim.Tag
			if tag < 0 || tag >= len(taken) || taken[tag].Swap(true) {
				c.Fatalf("tag %d was claimed twice, or never sent", tag)
			}
			c.expect(c.recvClaimed(claim, claim.Bytes), nth(tag))
		}
	})
}
