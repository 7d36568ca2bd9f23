package pmltest

import (
	"slices"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

func checkProbe(c comm) {
	for _, size := range sizeClasses {
		hidden, first, second := message{0, -1, small, 0}, message{0, 1, size, 1}, message{0, 2, size + 1, 2}
		if c.me == 0 {
			c.Barrier()
			c.wait(c.sendAll(1, hidden, first, second)...)
			continue
		}
		c.expectNothing(pml.AnySource, pml.AnyTag, false)
		c.Barrier()
		c.expectStatus(c.probe(0, 2, false).Status, second.status())
		for range 2 { // Probing takes nothing away.
			c.expectStatus(c.probe(pml.AnySource, pml.AnyTag, false).Status, first.status())
		}
		c.expectStatus(c.probe(pml.AnySource, -1, false).Status, hidden.status())
		c.expectNothing(0, 3, false)
		c.expectNothing(1, pml.AnyTag, false)
		c.take(first)
		c.expectNothing(0, 1, false)
		c.take(second)
		c.expectNothing(0, pml.AnyTag, false)
		c.take(hidden)
	}
}

func checkClaim(c comm) {
	for _, size := range sizeClasses {
		m := func(serial int) message { return message{0, 1, size + serial, serial} }

		// The Request of a claim that found nothing is next used for an ordinary operation.
		c.expectNothing(pml.AnySource, pml.AnyTag, true)
		c.catchUp(1 - c.me)
		c.Barrier()
		if c.me == 0 {
			c.wait(c.sendAll(1, m(0), m(1), m(2), m(3))...)
			continue
		}
		first := c.probe(pml.AnySource, pml.AnyTag, true)
		c.expectStatus(first.Status, m(0).status())
		c.expectStatus(c.probe(0, 1, false).Status, m(1).status())
		c.take(m(1))
		third, fourth := c.probe(0, 1, true), c.probe(0, 1, true)
		c.expectNothing(0, 1, true)

		c.expectTruncated(c.recvClaimed(fourth, size), m(3), size)
		c.expect(c.recvClaimed(first, size+100), m(0))

		into := layout{1, 2}
		memory, dst := into.lay(nil, m(2).size)
		c.Locked(func() { c.ctx.RecvClaimed(third, dst) })
		c.wait(third)
		want, _ := into.lay(m(2).payload(), m(2).size)
		c.expectMemory(memory, want, m(2))
	}
}

// A synchronous send completes when its message is received, and not when it is claimed.
func checkClaimSync(c comm) {
	for _, size := range sizeClasses {
		m := message{0, 1, size, 0}
		if c.me == 0 {
			c.sendSyncInVain(m)
		} else {
			claim := c.probe(0, m.tag, true)
			c.catchUp(0)
			c.Barrier()
			c.expect(c.recvClaimed(claim, size), m)
		}
	}
}

// A Lister shows the messages of its own context that no receive or claim has taken, and leaves them in
// place. The ranks are reversed, so that they are not the world's.
func checkLister(world comm) {
	if _, ok := world.ctx.(pml.Lister); !ok {
		world.Skip(notImplemented)
	}
	c := world.newComm(1, 0)
	received, claimed, elsewhere := message{0, 1, small, 0}, message{0, 2, small, 0}, message{1, 3, small, 0}
	waiting := []message{{0, -1, 0, 0}, {0, 4, small, 1}, {0, 4, medium, 2}, {0, 4, large, 3}}
	if c.me == 0 {
		c.Barrier()
		sent := append(c.sendAll(1, append(waiting, received, claimed)...), world.send(elsewhere, 0, 0))
		c.catchUp(1)
		c.wait(sent...)
		return
	}
	posted := c.recv(small, 0, received.tag)
	c.expectListed(nil)
	c.Barrier()
	c.catchUp(0)
	claim := c.probe(0, claimed.tag, true)
	world.probe(1, elsewhere.tag, false)
	for i, m := range waiting {
		c.expectListed(waiting[i:])
		c.take(m)
	}
	c.expectListed(nil)
	c.expect(posted, received)
	c.expect(c.recvClaimed(claim, small), claimed)
	world.take(elsewhere)
}

// expectListed takes the messages in the order of their sizes.
func (c comm) expectListed(want []message) {
	var got []job.Status
	c.Locked(func() { c.ctx.(pml.Lister).Unmatched(func(s job.Status) { got = append(got, s) }) })
	slices.SortFunc(got, func(a, b job.Status) int { return a.Bytes - b.Bytes })
	same := slices.EqualFunc(got, want, func(s job.Status, m message) bool { return s == m.status() })
	c.Require(same, "Unmatched shows %+v, want %+v", got, want)
}
