//go:build cgo && linux

package ucx

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucp"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

const minPromoted = 64 << 10

type context struct {
	module *module
	id     uint32

	rank    int
	world   []int
	peerIDs []uint32

	// The id stays taken while a receive may still match, or a claimed message be received.
	receives int
	freed    bool
}

func (c *context) ID() uint32 { return c.id }

func (c *context) Bind(rank int, world []int, ids []uint32) {
	c.rank, c.world, c.peerIDs = rank, world, ids
}

func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	// Within a node, UCX's receiver copies a long message out of this process.
	if bytes, ok := src.Bytes(); ok && len(bytes) >= minPromoted && c.module.env.Node(c.world[to]) == c.module.env.Node(c.world[c.rank]) {
		c.module.promoter.Use(bytes)
	}
	c.module.worker.Send(r, src, c.world[to], encode(c.peerIDs[to], c.rank, tag), mode)
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	word, mask := pattern(c.id, from, tag)
	c.receives++
	c.module.worker.Recv(r, dst, word, mask, c)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	if !claim {
		envelope, found := c.module.worker.Probe(pattern(c.id, from, tag))
		if found {
			r.Status = status(envelope)
		}
		return found
	}
	message, envelope, found := c.module.worker.Claim(pattern(c.id, from, tag))
	if found {
		r.Status, r.Handle = status(envelope), uint64(message)
		c.receives++
	}
	return found
}

func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	c.module.worker.RecvClaimed(r, dst, ucp.Message(r.Handle), c)
}

func (c *context) Cancel(r *job.Request) bool { return c.module.worker.Cancel(r) }

// Received implements ucp.Receiver.
func (c *context) Received(r *job.Request, message ucp.Envelope, room int, err error) {
	switch {
	case err == nil:
		r.Status = status(message)
		if message.Length > room {
			r.Bytes, err = room, pml.Truncated(message.Length, room)
		}
	case !errors.Is(err, job.ErrCanceled) && !errors.Is(err, job.ErrClosed):
		if source, _ := decode(message.Tag); source < len(c.world) {
			c.module.env.Fail(c.world[source], err)
		}
		err = fmt.Errorf("%w: %w", job.ErrPeerLost, err)
	}
	r.Complete(err)
	c.receives--
	c.releaseIfDone()
}

func status(message ucp.Envelope) job.Status {
	source, tag := decode(message.Tag)
	return job.Status{Source: source, Tag: tag, Bytes: message.Length}
}

func (c *context) Free() {
	c.freed = true
	c.releaseIfDone()
}

func (c *context) releaseIfDone() {
	if c.freed && c.receives == 0 {
		c.module.ids.release(c.id)
	}
}
