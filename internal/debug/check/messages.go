package check

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Messages checks the element types of a rank's messages. The engine's lock guards it.
type Messages struct {
	sentTo []bool // It is indexed by rank in the world.

	// Clearing new memory for each receive would be ruinous where buffers are large and messages small.
	spare [bits.UintSize]sync.Pool // Pool i holds *[]byte of 1<<i bytes.
}

// NewMessages returns the checker of one rank in a job of the given size.
func NewMessages(size int) *Messages { return &Messages{sentTo: make([]bool, size)} }

// borrow returns memory for a message, until r completes.
func (m *Messages) borrow(r *job.Request, size int) []byte {
	class := bits.Len(uint(size - 1))
	memory, ok := m.spare[class].Get().(*[]byte)
	if !ok {
		memory = new(make([]byte, 1<<class))
	}
	r.Then(func(err error) error {
		if err == nil {
			m.spare[class].Put(memory)
		}
		return err
	})
	return (*memory)[:size]
}

// Wrap returns a context whose messages start with the shape of their data. That works on any
// layer, at the price of a copy at each end.
func (m *Messages) Wrap(inner pml.Context, world []int) pml.Context { return &context{inner, m, world} }

type context struct {
	pml.Context
	all   *Messages
	world []int
}

func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	message := c.all.borrow(r, shapeSize+src.Size())
	datatype.Ptr(new(shapeOf(src))).PackAt(message[:shapeSize], 0)
	src.PackAt(message[shapeSize:], 0)
	c.all.sentTo[c.world[to]] = true
	c.Context.Send(r, datatype.Slice(message), to, tag, mode)
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	c.Context.Recv(r, c.stage(r, dst, dst.Size()), from, tag)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	found := c.Context.Probe(r, from, tag, claim)
	if found {
		r.Bytes -= shapeSize
	}
	return found
}

func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	staged := c.stage(r, dst, min(dst.Size(), r.Bytes))
	r.Bytes += shapeSize
	c.Context.RecvClaimed(r, staged)
}

// Payload returns the size that the user gave to a message, which a layer has seen with this size.
func Payload(bytes int) int { return bytes - shapeSize }

// stage returns a buffer to receive into, whose data goes to dst when r completes.
func (c *context) stage(r *job.Request, dst datatype.Buffer, room int) datatype.Buffer {
	message := c.all.borrow(r, shapeSize+room)
	r.Then(func(err error) error {
		arrived := r.Bytes
		r.Bytes = max(arrived-shapeSize, 0)
		var truncated interface{ MessageSize() int }
		if errors.As(err, &truncated) {
			return pml.Truncated(truncated.MessageSize()-shapeSize, dst.Size())
		} else if err != nil {
			return err
		}
		var sent shape
		datatype.Ptr(&sent).UnpackAt(message[:shapeSize], 0)
		if arrived < shapeSize || sent.Bytes != int64(r.Bytes) {
			return fmt.Errorf("%w: the message of rank %d does not say what it holds, as mpi_check has each do", job.ErrMismatch, r.Source)
		}
		dst.UnpackAt(message[shapeSize:][:r.Bytes], 0)
		if !sent.fits(dst) {
			return fmt.Errorf("%w about types: rank %d sent %v, but the buffer holds %v; use one element type at both ends",
				job.ErrMismatch, r.Source, sent, dst.Type())
		}
		return nil
	})
	return datatype.Slice(message)
}

// Flush is collective over the world. It returns when all that was sent to this rank has arrived,
// since each sender follows its messages with one more on the same path.
func (m *Messages) Flush(world *coll.Comm) error {
	engine := world.Env().Engine()
	engine.Lock()
	sentTo, heardFrom := slices.Clone(m.sentTo), make([]bool, len(m.sentTo))
	engine.Unlock()
	if err := world.Alltoall(datatype.Slice(heardFrom), datatype.Slice(sentTo)); err != nil {
		return err
	}
	for rank := range world.Size() {
		if heardFrom[rank] {
			world.Irecv(datatype.Buffer{}, rank)
		}
		if sentTo[rank] {
			world.Isend(datatype.Buffer{}, rank)
		}
	}
	world.WaitAll()
	return world.Err()
}
