package pmltest

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A comm is a rank's end of a bound context.
type comm struct {
	*rank
	ctx pml.Context
	me  int
}

// A message is what a check sends or expects. Its bytes follow from its fields.
type message struct{ from, tag, size, serial int }

func (m message) payload() []byte {
	data := make([]byte, m.size+8)
	word := uint64(m.from)<<56 ^ uint64(m.tag)<<24 ^ uint64(m.serial)
	for i := 0; i < m.size; i += 8 {
		word = word*6364136223846793005 + 1442695040888963407
		binary.LittleEndian.PutUint64(data[i:], word^word>>32)
	}
	return data[:m.size]
}

func (m message) status() job.Status { return job.Status{Source: m.from, Tag: m.tag, Bytes: m.size} }

func (c comm) sendBuffer(src datatype.Buffer, to, tag int, mode pml.Mode) *job.Request {
	return c.start(func(r *job.Request) { c.ctx.Send(r, src, to, tag, mode) })
}

func (c comm) recvBuffer(dst datatype.Buffer, from, tag int) *job.Request {
	return c.start(func(r *job.Request) { c.ctx.Recv(r, dst, from, tag) })
}

func (c comm) send(m message, to int, mode pml.Mode) *job.Request {
	return c.sendBuffer(datatype.Slice(m.payload()), to, m.tag, mode)
}

func (c comm) sendAll(to int, messages ...message) []*job.Request {
	requests := make([]*job.Request, len(messages))
	for i, m := range messages {
		requests[i] = c.send(m, to, pml.More)
	}
	return requests
}

// A receive is in flight, into the middle of memory that is otherwise filler.
type receive struct {
	request *job.Request
	memory  []byte
}

const margin, filler = 32, 0xa5

func filled(size int) []byte { return bytes.Repeat([]byte{filler}, size) }

func newReceive(room int) (receive, datatype.Buffer) {
	memory := filled(margin + room + margin)
	return receive{memory: memory}, datatype.Slice(memory[margin : margin+room])
}

func (c comm) recv(room, from, tag int) receive {
	r, dst := newReceive(room)
	r.request = c.recvBuffer(dst, from, tag)
	return r
}

func (c comm) recvClaimed(claim *job.Request, room int) receive {
	r, dst := newReceive(room)
	r.request = claim
	c.Locked(func() { c.ctx.RecvClaimed(claim, dst) })
	return r
}

// expect waits for a receive, which must have stored this message and nothing else.
func (c comm) expect(r receive, want message) {
	c.expectOutcome(r.request, want.status())
	c.expectStored(r.memory, want)
}

// expectOutcome waits for a receive that must succeed.
func (c comm) expectOutcome(request *job.Request, want job.Status) {
	status, err := c.outcome(request)
	c.Must(err)
	c.expectStatus(status, want)
}

// expectStored checks that the memory of a receive holds a message, and is otherwise untouched.
func (c comm) expectStored(memory []byte, m message) {
	image := filled(len(memory))
	copy(image[margin:], m.payload())
	c.expectMemory(memory, image, m)
}

// take receives a message by its source and tag.
func (c comm) take(m message) { c.expect(c.recv(m.size, m.from, m.tag), m) }

func (c comm) expectStatus(got, want job.Status) {
	c.Require(got == want, "the status is %+v, want %+v", got, want)
}

func (c comm) expectMemory(got, want []byte, m message) {
	if bytes.Equal(got, want) {
		return
	}
	for i := range want {
		if got[i] != want[i] {
			c.Fatalf("after message %+v, byte %d of the %d in and around the buffer is %#x, want %#x", m, i, len(want), got[i], want[i])
		}
	}
}

type condition func() bool

func (c condition) Holds() bool { return c() }

// probe waits for a message, and returns the Request that Probe filled in.
func (c comm) probe(from, tag int, claim bool) *job.Request {
	return c.start(func(r *job.Request) {
		c.Must(c.Engine.Until(context.Background(), condition(func() bool { return c.ctx.Probe(r, from, tag, claim) })))
		c.Require(!r.Completed(), "Probe completed its Request")
	})
}

// expectNothing fails if a message matches. It gives the Request back for other operations to reuse.
func (c comm) expectNothing(from, tag int, claim bool) {
	c.Locked(func() {
		r := c.Engine.NewRequest()
		found := c.ctx.Probe(r, from, tag, claim)
		status, _ := c.Engine.Release(r)
		c.Require(!found, "Probe finds %+v, want nothing", status)
	})
}

func (c comm) free() { c.Locked(c.ctx.Free) }

// markerTag is negative, so that no AnyTag takes a marker.
const markerTag = pml.MinCollectiveTag - 1000

// catchUp is called by two ranks. It returns when what each had sent before has reached the other.
func (c comm) catchUp(peer int) {
	for serial := range 2 {
		sent := c.send(message{c.me, markerTag, small, serial}, peer, 0)
		c.take(message{peer, markerTag, small, serial})
		c.wait(sent)
	}
}

// bothOrders runs a transfer from rank 0 to rank 1 twice: with the receives posted before the sends
// start, and after the messages have arrived. post returns the step that waits and checks.
func (c comm) bothOrders(send func() []*job.Request, post func() (finish func())) {
	if c.me == 0 {
		c.Barrier()
		c.wait(send()...)
		c.Barrier()
		late := send()
		c.catchUp(1)
		c.wait(late...)
	} else {
		finish := post()
		c.Barrier()
		finish()
		c.Barrier()
		c.catchUp(0)
		post()()
	}
}
