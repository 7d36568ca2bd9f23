package pmltest

import (
	"bytes"
	"errors"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

func checkLimits(c comm) {
	if maxTag := c.maxTag(); maxTag < 1<<23-1 || maxTag > 1<<29-1 {
		c.Fatalf("MaxTag is %d, want from %d to %d", maxTag, 1<<23-1, 1<<29-1)
	}
}

func (c comm) maxTag() (tag int) {
	c.Locked(func() { tag = c.module.Limits().MaxTag })
	return tag
}

// expectAll sends the messages from rank 0 to rank 1, into buffers with spare bytes of room.
func (c comm) expectAll(messages []message, spare int) {
	c.expectMatches(messages, func(receives []receive) {
		for i, m := range messages {
			receives[i] = c.recv(m.size+spare, m.from, m.tag)
		}
	})
}

// expectMatches sends the messages from rank 0 to rank 1. post starts the receive that must get each.
func (c comm) expectMatches(messages []message, post func(receives []receive)) {
	c.bothOrders(func() []*job.Request { return c.sendAll(1, messages...) }, func() func() {
		receives := make([]receive, len(messages))
		post(receives)
		return func() {
			for i, m := range messages {
				c.expect(receives[i], m)
			}
		}
	})
}

func checkSizes(c comm) {
	var messages []message
	for power := 1; power <= 256<<10; power *= 2 {
		for size := power - 1; size <= power+1; size++ {
			messages = append(messages, message{0, len(messages), size, 0})
		}
	}
	c.expectAll(append(messages, message{0, 0, 3<<20 + 5, 0}), 0)
	c.expectAll(messages, 300)
}

func checkHugeMessage(c comm) {
	if !testenv.Long() {
		c.Skip("needs 5 GiB of memory; set STARLING_TEST_LONG=1")
	}
	const size = 2<<30 + 4099
	piece := message{size: 1<<20 - 1}.payload() // The period is odd, so that a misplaced part shows.
	data := make([]byte, size)
	if c.me == 0 {
		for at := 0; at < size; {
			at += copy(data[at:], piece)
		}
		c.wait(c.sendBuffer(datatype.Slice(data), 1, 0, 0))
		return
	}
	want := job.Status{Bytes: size}
	c.expectStatus(c.probe(0, 0, false).Status, want)
	c.expectOutcome(c.recvBuffer(datatype.Slice(data), 0, 0), want)
	for at := 0; at < size; at += len(piece) {
		c.Require(bytes.HasPrefix(piece, data[at:min(at+len(piece), size)]), "the mebibyte at offset %d is wrong", at)
	}
}

// A layout is blocks of bytes at a fixed distance, which may be negative.
type layout struct{ block, stride int }

// lay returns memory that holds data in this layout, with room for size bytes, and a Buffer over it.
func (l layout) lay(data []byte, size int) ([]byte, datatype.Buffer) {
	blocks := size / l.block
	span := blocks * max(l.stride, -l.stride)
	memory, origin := filled(margin+span+margin), margin
	if l.stride < 0 {
		origin += span + l.stride
	}
	for i := 0; i*l.block < len(data); i++ {
		copy(memory[origin+i*l.stride:][:l.block], data[i*l.block:])
	}
	return memory, datatype.View(memory, origin, 1, datatype.Vector(blocks, l.block, l.stride, datatype.Of[byte]()))
}

func checkDerivedTypes(c comm) {
	dense, sparse, backward := layout{1, 1}, layout{3, 5}, layout{7, -9}
	for _, size := range []int{21, 21 * 1000, 21 * 15_000} {
		for _, pair := range [][2]layout{{sparse, dense}, {dense, backward}, {backward, sparse}} {
			c.expectLaidOut(message{0, 1, size, 0}, pair[0], pair[1], size)
		}
		c.expectLaidOut(message{0, 2, size - 11, 0}, dense, backward, size) // It ends within a block.
	}
}

func (c comm) expectLaidOut(m message, from, into layout, room int) {
	c.bothOrders(func() []*job.Request {
		_, src := from.lay(m.payload(), m.size)
		return []*job.Request{c.sendBuffer(src, 1, m.tag, 0)}
	}, func() func() {
		memory, dst := into.lay(nil, room)
		request := c.recvBuffer(dst, m.from, m.tag)
		return func() {
			c.expectOutcome(request, m.status())
			want, _ := into.lay(m.payload(), room)
			c.expectMemory(memory, want, m)
		}
	})
}

// Cgo refuses a pointer into a Go object that also holds pointers.
func checkFieldBesidePointer(c comm) {
	m := message{0, 0, medium, 0}
	record := &struct {
		next *int
		data [medium]byte
	}{next: new(int)}
	if c.me == 0 {
		copy(record.data[:], m.payload())
		c.wait(c.sendBuffer(datatype.Ptr(&record.data), 1, m.tag, 0))
	} else {
		c.wait(c.recvBuffer(datatype.Ptr(&record.data), 0, m.tag))
		c.expectMemory(record.data[:], m.payload(), m)
	}
}

func checkSelf(c comm) {
	for _, size := range sizeClasses {
		for _, mode := range []pml.Mode{0, pml.Sync} {
			m := message{0, 4, size, int(mode)}
			early := c.recv(size, 0, m.tag)
			c.wait(c.send(m, 0, mode))
			c.expect(early, m)

			sent := c.send(m, 0, mode)
			c.expectStatus(c.probe(pml.AnySource, pml.AnyTag, false).Status, m.status())
			c.take(m)
			c.wait(sent)
		}
	}
}

func checkTruncation(c comm) {
	for _, sizes := range [][2]int{{1, 0}, {small, small - 1}, {medium, small}, {medium, medium - 1}, {large, 0}, {large, medium}, {large, large - 1}} {
		long, room, next := message{0, 3, sizes[0], 0}, sizes[1], message{0, 3, small, 1}
		for _, mode := range []pml.Mode{0, pml.Sync} {
			send := func() []*job.Request { return []*job.Request{c.send(long, 1, mode), c.send(next, 1, 0)} }
			c.bothOrders(send, func() func() {
				short := c.recv(room, pml.AnySource, pml.AnyTag)
				return func() {
					c.expectTruncated(short, long, room)
					c.take(next)
				}
			})
		}
	}

	long, into := message{0, 3, large, 0}, layout{4, 6}
	c.bothOrders(func() []*job.Request { return c.sendAll(1, long) }, func() func() {
		memory, dst := into.lay(nil, medium)
		request := c.recvBuffer(dst, 0, long.tag)
		return func() {
			c.expectTruncated(receive{request, memory}, long, medium)
			dst.UnpackAt(filled(medium), 0)
			c.expectMemory(memory, filled(len(memory)), long)
		}
	})
}

func (c comm) expectTruncated(r receive, m message, room int) {
	status, err := c.outcome(r.request)
	if want := pml.Truncated(m.size, room); !errors.Is(err, job.ErrTruncated) || err.Error() != want.Error() {
		c.Fatalf("the receive ends with %v, want %v", err, want)
	}
	c.expectStatus(status, job.Status{Source: m.from, Tag: m.tag, Bytes: room})
	if !bytes.HasPrefix(r.memory, filled(margin)) || !bytes.HasSuffix(r.memory, filled(margin)) {
		c.Fatalf("a message of %d bytes was written outside a buffer of %d", m.size, room)
	}
}

func checkSync(c comm) {
	for _, size := range sizeClasses {
		m := message{0, 5, size, 0}
		if c.me == 0 {
			c.sendSyncInVain(m)
		} else {
			c.probe(0, m.tag, false)
			c.catchUp(0)
			c.Barrier()
			c.take(m)
		}
	}
}

// sendSyncInVain is for a rank 1 that calls catchUp and barrier before it receives.
func (c comm) sendSyncInVain(m message) {
	sent := c.send(m, 1, pml.Sync)
	c.catchUp(1)
	c.Require(!c.completed(sent), "a synchronous send of %d bytes completed before its receive", m.size)
	c.Barrier()
	c.wait(sent)
}

// Both ranks start more sends than a transport holds. Each buffer is overwritten once it is free.
func checkFlood(c comm) {
	const count = 2000
	peer := 1 - c.me
	nth := func(from, i int) message { return message{from, i % 7, i * 37 % 1500, i} }
	requests, payloads := make([]*job.Request, count), make([][]byte, count)
	for i := range count {
		m := nth(c.me, i)
		payloads[i] = m.payload()
		requests[i] = c.sendBuffer(datatype.Slice(payloads[i]), peer, m.tag, pml.More)
		if c.completed(requests[i]) {
			clear(payloads[i])
		}
	}
	for i := range count {
		m := nth(peer, i)
		c.expect(c.recv(m.size, peer, pml.AnyTag), m)
	}
	c.wait(requests...)
}
