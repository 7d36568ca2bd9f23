package pmltest

import "github.com/starling-mpi/starling/pml"

func checkContextIDs(c comm) {
	c.Locked(func() { c.Require(c.ctx.ID() == 0, "the first context has id %d, want 0", c.ctx.ID()) })
	for want := uint32(1); want <= 100; want++ {
		ctx, id := c.newContext()
		c.Require(id == want, "a new context has id %d, want %d", id, want)
		if want%3 != 0 {
			c.Locked(ctx.Free)
		}
	}
}

// The contexts number their members differently, and each has different ids on different ranks.
func checkContextsApart(world comm) {
	for range world.me {
		world.newContext()
	}
	memberships := [][]int{{0, 1, 2}, {2, 0, 1}, {2, 1}, {0, 1, 2}}
	var comms []comm
	for _, members := range memberships {
		comms = append(comms, world.newComm(members...))
	}
	for _, size := range sizeClasses {
		world.concurrently(len(comms), func(i int) {
			c, members := comms[i], len(memberships[i])
			if c.me >= 0 {
				sent := c.send(message{c.me, 1, size, i}, (c.me+1)%members, 0)
				c.expect(c.recv(size, pml.AnySource, pml.AnyTag), message{(c.me + members - 1) % members, 1, size, i})
				c.wait(sent)
			}
		})
	}
	world.Barrier()
	world.expectNothing(pml.AnySource, pml.AnyTag, false)

	// A context takes messages before it is bound.
	ctx, id := world.newContext()
	ids, m := world.allgather(id), message{0, 1, small, 0}
	switch world.me {
	case 0:
		sent := world.bind(ctx, ids, world.everyone()).send(m, 1, 0)
		world.catchUp(1)
		world.wait(sent)
	case 1:
		world.catchUp(0)
		world.bind(ctx, ids, world.everyone()).take(m)
	}
}

func checkFreeInFlight(world comm) {
	for _, size := range sizeClasses {
		c := world.newComm(0, 1)
		claimed, awaited := message{0, 1, size, 0}, message{0, 2, size, 1}
		if c.me == 0 {
			first := c.send(claimed, 1, pml.Sync)
			world.Barrier()
			second := c.send(awaited, 1, 0)
			c.free()
			c.wait(first, second)
			continue
		}
		claim, posted, unwanted := c.probe(0, 1, true), c.recv(size, 0, 2), c.recv(size, 0, 3)
		c.free()
		world.Barrier()
		c.expect(posted, awaited)
		c.expectCancel(unwanted)
		c.expect(c.recvClaimed(claim, size), claimed)
	}
}

// Messages that come before or after Free do no harm, and show up nowhere else.
func checkFreeDrops(world comm) {
	c := world.newComm(0, 1)
	sendUnwanted := func() {
		if c.me == 0 {
			for _, size := range sizeClasses {
				c.send(message{0, 1, size, 0}, 1, 0)
			}
		}
		world.catchUp(1 - c.me)
	}
	sendUnwanted()
	if c.me == 1 {
		c.free()
	}
	next := world.newComm(0, 1)
	sendUnwanted()
	next.expectNothing(pml.AnySource, pml.AnyTag, false)
	world.expectNothing(pml.AnySource, pml.AnyTag, false)
	next.expectAll([]message{{0, 1, small, 1}, {0, 1, large, 2}}, 0)
}
