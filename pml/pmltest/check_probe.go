package pmltest

import "github.com/starling-mpi/starling/pml"

func checkProbe(c comm) {
	for _, size := range sizeClasses {
		hidden, first, second := message{0, -1, small, 0}, message{0, 1, size, 1}, message{0, 2, size + 1, 2}
		if c.me == 0 {
			c.barrier()
			c.wait(c.sendAll(1, hidden, first, second)...)
			continue
		}
		c.expectNothing(pml.AnySource, pml.AnyTag, false)
		c.barrier()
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
		c.barrier()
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
		c.locked(func() { c.ctx.RecvClaimed(third, dst) })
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
			c.barrier()
			c.expect(c.recvClaimed(claim, size), m)
		}
	}
}
