package pmltest

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// checkShortcut mixes a Shortcut's calls with ordinary ones, which must not change the order of matching.
// Rank 1 holds its lock while the messages are sent, so that its first TryRecv comes before any poll.
func checkShortcut(c comm) {
	if _, ok := c.ctx.(pml.Shortcut); !ok {
		c.Skip(notImplemented)
	}
	const unusedTag = 99
	var sends shortSends
	for tag, tc := range []struct {
		unexpected int  // This many messages arrive before the others are sent.
		posted     bool // An older receive has the right to the first message.
	}{{}, {posted: true}, {unexpected: 2}} {
		var messages []message
		for serial, size := range []int{small, small, small, large, small, 0, medium, small} {
			messages = append(messages, message{0, tag, size, serial})
		}
		if c.me == 0 {
			sent := sends.start(c, messages[:tc.unexpected])
			c.catchUp(1)
			c.Barrier()
			sent = append(sent, sends.start(c, messages[tc.unexpected:])...)
			c.Barrier()
			c.wait(sent...)
			continue
		}

		c.catchUp(0)
		var older receive
		if tc.posted {
			older = c.recv(large, pml.AnySource, pml.AnyTag)
		}
		var otherTag, tooShort, fitting shortRecv
		c.Locked(func() {
			c.Barrier()
			c.Barrier()
			otherTag, tooShort, fitting = c.tryRecv(large, unusedTag), c.tryRecv(small-1, tag), c.tryRecv(large, tag)
		})
		c.expectDeclined(otherTag)
		c.expectDeclined(tooShort)
		if tc.posted {
			c.expect(older, messages[0])
			messages = messages[1:]
		}
		c.finishRecv(fitting, messages[0])
		for _, m := range messages[1:] {
			c.Locked(func() { fitting = c.tryRecv(large, tag) })
			c.finishRecv(fitting, m)
		}
	}
	c.catchUp(1 - c.me)
	c.expectNothing(pml.AnySource, pml.AnyTag, false)
	c.Require(sends.taken > 0 || sends.missed == 0, "TrySend always declines, even %d short messages that Send completes at once", sends.missed)
}

// shortSends counts the messages that TrySend took, and the short ones that it left to a Send which did not wait.
type shortSends struct{ taken, missed int }

// start sends each message to rank 1 with TrySend, or else with Send.
func (s *shortSends) start(c comm, messages []message) (requests []*job.Request) {
	for _, m := range messages {
		data := m.payload()
		c.Locked(func() {
			if c.ctx.(pml.Shortcut).TrySend(datatype.Slice(data), 1, m.tag, 0) {
				s.taken++
				clear(data) // The buffer is the caller's again.
				return
			}
			r := c.Engine.NewRequest()
			c.ctx.Send(r, datatype.Slice(data), 1, m.tag, 0)
			if requests = append(requests, r); r.Completed() && m.size == small {
				s.missed++
			}
		})
	}
	return requests
}

// A shortRecv is the outcome of a TryRecv.
type shortRecv struct {
	memory []byte
	bytes  int
	ok     bool
}

// tryRecv calls TryRecv for a message from rank 0. It needs the lock.
func (c comm) tryRecv(room, tag int) shortRecv {
	r, dst := newReceive(room)
	bytes, ok := c.ctx.(pml.Shortcut).TryRecv(dst, 0, tag, 100)
	return shortRecv{r.memory, bytes, ok}
}

func (c comm) expectDeclined(r shortRecv) {
	c.Require(!r.ok, "TryRecv took %d bytes, where Recv would wait or truncate", r.bytes)
	c.expectMemory(r.memory, filled(len(r.memory)), message{})
}

// finishRecv checks that TryRecv has either received want, or left it for Recv.
func (c comm) finishRecv(r shortRecv, want message) {
	if !r.ok {
		c.expectDeclined(r)
		c.expect(c.recv(large, want.from, want.tag), want)
		return
	}
	c.Require(r.bytes == want.size, "TryRecv took %d bytes, want %d", r.bytes, want.size)
	c.expectStored(r.memory, want)
}
