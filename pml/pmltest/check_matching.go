package pmltest

import (
	"errors"
	"slices"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A short message must not overtake a long one, nor a standard one a synchronous one.
func checkMessageOrder(c comm) {
	var messages []message
	for serial, size := range []int{large, 0, small, medium, large, small, small, medium, 0, large, large, small} {
		messages = append(messages, message{0, 1, size, serial})
	}
	c.bothOrders(func() (requests []*job.Request) {
		for i, m := range messages {
			requests = append(requests, c.send(m, 1, []pml.Mode{0, pml.More, pml.Sync, 0, pml.Sync | pml.More}[i%5]))
		}
		return requests
	}, func() func() {
		var receives []receive
		for range messages {
			receives = append(receives, c.recv(large, 0, 1))
		}
		return func() {
			for i, m := range slices.Backward(messages) {
				c.expect(receives[i], m)
			}
		}
	})
}

// Of the receives that match, the oldest wins, be it exact or not.
func checkReceiveOrder(c comm) {
	patterns := [][2]int{{0, 1}, {pml.AnySource, 1}, {0, pml.AnyTag}, {pml.AnySource, pml.AnyTag}}
	order := []int{0, 0, 1, 0, 2, 0, 3, 1, 1, 2, 1, 3, 2, 2, 3, 3, 0} // Every pattern follows every pattern.
	messages := make([]message, len(order))
	for i := range messages {
		messages[i] = message{0, 1, small, i}
	}
	c.expectMatches(messages, func(receives []receive) {
		for i, p := range order {
			receives[i] = c.recv(small, patterns[p][0], patterns[p][1])
		}
	})
}

func checkWildcards(c comm) {
	nth := func(from, i int) message { return message{from, []int{10, 20, 10, 30 + from}[i], small, i} }
	if c.me != 0 {
		sent := c.sendAll(0, nth(c.me, 0), nth(c.me, 1), nth(c.me, 2), nth(c.me, 3))
		c.catchUp(0)
		c.wait(sent...)
		return
	}
	c.catchUp(1)
	c.catchUp(2)
	c.expect(c.recv(small, pml.AnySource, 32), nth(2, 3))
	c.expect(c.recv(small, 2, pml.AnyTag), nth(2, 0))
	c.expect(c.recv(small, 1, 20), nth(1, 1))
	c.expect(c.recv(small, pml.AnySource, 20), nth(2, 1))
	c.expect(c.recv(small, 2, 10), nth(2, 2))
	for _, i := range []int{0, 2, 3} {
		c.expect(c.recv(small, pml.AnySource, pml.AnyTag), nth(1, i))
	}
	c.expectNothing(pml.AnySource, pml.AnyTag, false)
}

// No two tags are confused, and AnyTag matches none that is negative.
func checkTagRange(c comm) {
	maxTag := c.maxTag()
	tags := []int{-2*maxTag - 2, -2*maxTag - 1, pml.MinCollectiveTag - 1, pml.MinCollectiveTag, -1, 0, maxTag}
	for bit := 1; bit < maxTag; bit *= 2 {
		tags = append(tags, pml.MinCollectiveTag-1-bit, bit)
	}
	messages := make([]message, len(tags))
	for i, tag := range tags {
		messages[i] = message{0, tag, small, i}
	}
	c.expectMatches(messages, func(receives []receive) {
		first := slices.Index(tags, 0)
		receives[first] = c.recv(small, pml.AnySource, pml.AnyTag)
		for i, m := range slices.Backward(messages) {
			if i != first {
				receives[i] = c.recv(small, []int{0, pml.AnySource}[i%2], m.tag)
			}
		}
	})
}

// Of a collective's tag only the sequence is matched, and the Status has the digest that was sent.
func checkDigest(c comm) {
	const most = 1<<pml.DigestBits - 1
	var messages []message
	for i, sequence := range []uint8{0, 1, 2, 4, 8, 16, 32, 64, 128, 255} {
		for j, digest := range []uint16{most, 0, 0x2aaa} {
			messages = append(messages, message{0, pml.CollectiveTag(sequence, digest), sizeClasses[(i+j)%len(sizeClasses)], j})
		}
	}
	c.expectMatches(messages, func(receives []receive) {
		for first := len(messages) - 3; first >= 0; first -= 3 {
			for i := first; i < first+3; i++ {
				receives[i] = c.recv(large, []int{0, pml.AnySource}[i%2], messages[first].tag&^most|0x1555)
			}
		}
	})

	m := message{0, pml.CollectiveTag(7, most), small, 0}
	if c.me == 0 {
		c.wait(c.send(m, 1, 0))
		return
	}
	c.expectStatus(c.probe(0, pml.CollectiveTag(7, 0), false).Status, m.status())
	c.expectNothing(0, pml.CollectiveTag(6, most), false)
	c.expectNothing(0, pml.AnyTag, false)
	c.expect(c.recvClaimed(c.probe(pml.AnySource, pml.CollectiveTag(7, 1), true), small), m)
}

func checkCancel(c comm) {
	for _, size := range sizeClasses {
		first, second := message{0, 6, size, 0}, message{0, 6, size, 1}
		if c.me == 0 {
			c.Barrier()
			sent := c.sendAll(1, first, second)
			c.catchUp(1)
			c.wait(sent...)
			continue
		}
		exact, wild := c.recv(size, 0, 6), c.recv(size, pml.AnySource, pml.AnyTag)
		kept, between, last := c.recv(size, 0, 6), c.recv(size, 0, 6), c.recv(size, 0, pml.AnyTag)
		for _, r := range []receive{between, exact, wild} {
			c.expectCancel(r)
		}
		c.Barrier()
		c.catchUp(0)
		c.expectNoCancel(kept)
		c.expect(kept, first)
		c.expect(last, second)
		for _, r := range []receive{between, exact, wild} {
			c.expectMemory(r.memory, filled(len(r.memory)), first)
		}
	}

	// This receive is matched at once, and is most likely still waiting for the data.
	m := message{0, 7, large, 0}
	if c.me == 0 {
		c.wait(c.send(m, 1, 0))
	} else {
		c.probe(0, m.tag, false)
		matched := c.recv(large, 0, m.tag)
		c.expectNoCancel(matched)
		c.expect(matched, m)
	}
}

func (c comm) expectCancel(r receive) {
	c.Locked(func() { c.Require(c.ctx.Cancel(r.request), "Cancel refuses a receive that nothing has matched") })
	if _, err := c.outcome(r.request); !errors.Is(err, job.ErrCanceled) {
		c.Fatalf("a canceled receive ends with %v, want %v", err, job.ErrCanceled)
	}
}

func (c comm) expectNoCancel(r receive) {
	c.Locked(func() {
		c.Require(r.request.Completed() || !c.ctx.Cancel(r.request), "Cancel withdraws a receive that has been matched")
	})
}
