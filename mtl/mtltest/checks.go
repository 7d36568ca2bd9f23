package mtltest

import (
	"math"

	"github.com/starling-mpi/starling/mtl"
)

// A layer is likely to send the first at once, and the second only when it is asked for.
const small, large = 8, 300_000

var sizeClasses = []int{0, small, large}

func checkLimits(a, b, _ *rank) {
	var l mtl.Limits
	a.Locked(func() { l = a.module.Limits() })
	a.Require(l.MaxTag >= 1<<23-1 && l.Contexts >= 2 && l.MaxBytes >= large && l.WhyMaxBytes != "", "the limits %+v are too low or incomplete", l)
	var sends []*operation
	for _, tag := range []int{-2*l.MaxTag - 2, -l.MaxTag, -1, 0, l.MaxTag} {
		sends = append(sends, a.send(b, tag, small, 0))
	}
	for i := range sends {
		b.take(sends[len(sends)-1-i])
	}
}

func checkSizes(a, b, _ *rank) {
	for _, to := range []*rank{a, b} {
		var early, late, posted []*operation
		for size := 0; size <= large; size = 3*size + 1 {
			posted = append(posted, to.recv(envelope(a.ID, 1), 0, size+1))
			late, early = append(late, a.send(to, 1, size, 0)), append(early, a.send(to, 2, size, mtl.More))
		}
		to.find(a.send(to, 3, 0, 0), true).recvClaimed(0).wait()
		for i := range posted {
			posted[i].gets(late[i])
			to.take(early[i])
		}
	}
}

func checkMessageOrder(a, b, _ *rank) {
	var sends []*operation
	for i := range 12 {
		sends = append(sends, a.send(b, 1, sizeClasses[2-i%3]+i, []mtl.Mode{0, mtl.More, mtl.Sync, 0}[i%4]))
	}
	a.catchUp(b)
	for i, sent := range sends {
		b.recv(envelope(a.ID, 1), mtl.Wildcards(i%4), 2*large).gets(sent)
	}
}

func checkReceiveOrder(a, b, _ *rank) {
	var posted, sends []*operation
	for _, ignore := range []mtl.Wildcards{mtl.AnyTag, 0, mtl.AnySource | mtl.EveryTag, mtl.AnySource, 0, mtl.AnyTag} {
		posted = append(posted, b.recv(envelope(a.ID, 1), ignore, large))
	}
	for i := range posted {
		sends = append(sends, a.send(b, 1, large>>(3*i), 0))
	}
	for i, op := range posted {
		op.gets(sends[i])
	}
}

func checkWildcards(a, b, c *rank) {
	negative, fromA := a.send(b, -5, small, 0), a.send(b, 1, small, 0)
	a.catchUp(b)
	fromC, laterFromC := c.send(b, 2, small, 0), c.send(b, 3, small, 0)
	c.catchUp(b)
	b.Require(b.probe(envelope(c.ID, 1), 0, false) == nil, "a probe ignores the source")
	b.recv(envelope(anyone, 3), mtl.AnySource, small).gets(laterFromC)
	b.recv(envelope(c.ID, anyone), mtl.AnyTag, small).gets(fromC)
	b.recv(envelope(anyone, anyone), mtl.AnySource|mtl.AnyTag, small).gets(fromA)
	b.recv(envelope(anyone, anyone), mtl.AnySource|mtl.EveryTag, small).gets(negative)
}

func checkDigest(a, b, _ *rank) {
	const tag, next = -2 << mtl.DigestBits, -1 << mtl.DigestBits
	for _, size := range sizeClasses {
		posted := b.recv(envelope(a.ID, tag+1), mtl.AnyDigest, size)
		other, first, second := a.send(b, next, size, 0), a.send(b, next-1, size, 0), a.send(b, tag, size, 0)
		posted.gets(first)
		b.find(second, false)
		found := b.probe(envelope(anyone, tag+5), mtl.AnySource|mtl.AnyDigest, true)
		b.Require(found != nil, "a probe does not ignore the digest")
		found.recvClaimed(size).gets(second)
		b.take(other)
	}
}

func checkContexts(a, b, c *rank) {
	var sends []*operation
	for _, context := range []uint32{0, 1, 1 << 16, 1 << 31, math.MaxUint32} {
		sends = append(sends, a.sendAs(b, mtl.Envelope{Context: context, Source: c.ID}, small, 0))
	}
	for i := range sends {
		sent := sends[len(sends)-1-i]
		b.recv(sent.message, mtl.AnySource|mtl.EveryTag, small).gets(sent)
	}
}

func checkSync(a, b, _ *rank) {
	for _, size := range sizeClasses {
		sent := a.send(b, 1, size, mtl.Sync)
		claim := b.find(sent, true)
		a.catchUp(b)
		a.Require(!sent.over.Load(), "a synchronous send of %d bytes is done before it is received", size)
		claim.recvClaimed(size).gets(sent)
	}
}

func checkClaim(a, b, _ *rank) {
	for _, size := range sizeClasses {
		first, second := a.send(b, 1, size, 0), a.send(b, 1, size+1, 0)
		b.find(first, false)
		claim := b.find(first, true)
		b.take(second)
		b.Require(b.probe(first.message, 0, true) == nil, "a message can be claimed twice")
		claim.recvClaimed(size).gets(first)
	}
}

func checkCancel(a, b, _ *rank) {
	for _, size := range sizeClasses {
		canceled, kept := b.recv(envelope(a.ID, 1), 0, size), b.recv(envelope(a.ID, 1), 0, size)
		b.Require(canceled.cancel(), "a receive that nothing has matched cannot be canceled")
		kept.gets(a.send(b, 1, size, 0))

		sent := a.send(b, 2, size, mtl.Sync)
		b.find(sent, false)
		matched := b.recv(sent.message, 0, size)
		b.Require(!matched.cancel(), "a receive was canceled after it had matched")
		matched.gets(sent)
	}
}

func checkTruncation(a, b, _ *rank) {
	for _, size := range []int{small, large} {
		for _, room := range []int{0, size - 1} {
			b.recv(envelope(a.ID, 1), 0, room).gets(a.send(b, 1, size, 0))
			sent := a.send(b, 2, size, 0)
			b.find(sent, true).recvClaimed(room).gets(sent)
		}
	}
}

func checkUnexpected(a, b, _ *rank) {
	for i, size := range sizeClasses {
		sent := a.sendAs(b, mtl.Envelope{Context: uint32(i + 1)}, size, 0)
		b.find(sent, false)
		_, told := b.unexpected.Load(sent.message.Context)
		b.Require(told, "the Sink was not told of an unexpected message of %d bytes", size)
	}
}

func checkSleepAndWake(a, b, _ *rank) {
	for _, size := range sizeClasses {
		posted := b.recv(envelope(a.ID, 1), 0, size)
		b.AwaitSleep()
		posted.gets(a.send(b, 1, size, mtl.More))

		sent := b.send(a, 2, size, mtl.Sync)
		b.AwaitSleep()
		a.take(sent)
	}
}

func leaveUnfinished(a, b, _ *rank) {
	for tag, size := range sizeClasses {
		b.recv(envelope(b.ID, tag), 0, size)
		b.find(a.send(b, tag, size, 0), true)
		a.send(b, tag, size, mtl.Sync)
	}
	b.recv(envelope(a.ID, 9), 0, large)
	a.send(b, 9, large, 0)
}
