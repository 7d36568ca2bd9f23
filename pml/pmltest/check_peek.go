package pmltest

import "github.com/starling-mpi/starling/pml"

// checkPeek has rank 0 hold its lock while the others send, so that it peeks before any poll.
func checkPeek(c comm) {
	peeker, ok := c.ctx.(pml.Peeker)
	if !ok {
		c.Skip(notImplemented)
	}
	const unusedTag, hiddenTag = 99, markerTag - 1
	for _, tc := range []struct {
		unexpected int  // This many of rank 1's messages arrive before the others are sent.
		posted     bool // An older receive has the right to its first.
	}{{}, {posted: true}, {unexpected: 1}} {
		messages := [][]message{1: {{1, 5, small, 0}, {1, 6, small + 1, 1}}, 2: {{2, hiddenTag, small, 2}}}
		if c.me != 0 {
			early := min(tc.unexpected, len(messages[c.me])-1)
			sent := c.sendAll(0, messages[c.me][:early]...)
			c.catchUp(0)
			c.Barrier()
			sent = append(sent, c.sendAll(0, messages[c.me][early:]...)...)
			c.Barrier()
			c.wait(sent...)
			continue
		}

		c.catchUp(1)
		c.catchUp(2)
		var older receive
		left := messages[1]
		if tc.posted {
			older, left = c.recv(large, 1, pml.AnyTag), left[1:]
		}
		c.Locked(func() {
			c.Barrier()
			c.Barrier()
			for _, from := range []int{1, pml.AnySource, pml.AnySource, 2} {
				if status, peeked := peeker.Peek(from, pml.AnyTag, 10); peeked == pml.Found {
					c.Require(from != 2 && status == left[0].status(), "Peek from %d finds %+v, which Recv would not match", from, status)
				}
				status, peeked := peeker.Peek(from, unusedTag, 10)
				c.Require(peeked != pml.Found, "Peek finds %+v, which has another tag", status)
			}
		})
		if tc.posted {
			c.expect(older, messages[1][0])
		}
		for _, m := range left {
			c.expect(c.recv(large, pml.AnySource, pml.AnyTag), m)
		}
		c.take(messages[2][0])
	}
}
