//go:build cgo && linux

package ucx

import (
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/ucx"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// A context implements pml.Context.
type context struct {
	offload.Context
	module  *module
	watched bool // The context is in module.watched.

	// The id stays taken while a receive may still match, or a claimed message be received.
	receives int
	freed    bool
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	source := c.Source(from)
	c.receives++
	if message, found := c.Stash.Find(source, tag, true); found {
		c.module.worker.RecvClaimed(r, dst, ucx.Message(message.Handle), c)
		return
	}
	word, mask := pattern(c.ID(), source, tag)
	c.module.worker.Recv(r, dst, word, mask, c)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	source := c.Source(from)
	message, found := c.Stash.Find(source, tag, claim)
	if !found {
		var handle ucx.Message
		var envelope ucx.Envelope
		if claim {
			handle, envelope, found = c.module.worker.Claim(pattern(c.ID(), source, tag))
		} else {
			envelope, found = c.module.worker.Probe(pattern(c.ID(), source, tag))
		}
		message = claimOf(handle, envelope)
	}
	if !found {
		return false
	}
	r.Status, r.Handle = message.Status, message.Handle
	r.Source = c.Rank(r.Source)
	if claim {
		c.receives++
	}
	return true
}

// Watch makes the context a pml.Watcher.
func (c *context) Watch(r *job.Request, from, tag int) {
	c.Context.Watch(r, from, tag)
	if !c.watched {
		c.watched = true
		c.module.watched = append(c.module.watched, c)
	}
}

func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	c.module.worker.RecvClaimed(r, dst, ucx.Message(r.Handle), c)
}

func (c *context) Cancel(r *job.Request) bool {
	for !c.Stash.Probes.Empty() && c.module.stashArrivals() > 0 {
		continue // A probe whose message has arrived must not be canceled.
	}
	return !r.Completed() && (c.Stash.Probes.Cancel(r) || c.module.worker.Cancel(r))
}

// Received implements ucx.Receiver.
func (c *context) Received(r *job.Request, message ucx.Envelope, room int, err error) {
	source, tag := decode(message.Tag)
	switch {
	case err == nil:
		c.module.gate.Release(source, message.Length)
		r.Status = job.Status{Source: c.Rank(source), Tag: tag, Bytes: message.Length}
		if message.Length > room {
			r.Bytes, err = room, pml.Truncated(message.Length, room)
		}
	case !errors.Is(err, job.ErrCanceled) && !errors.Is(err, job.ErrClosed):
		if source < c.module.env.Processes() {
			c.module.env.Fail(source, err)
		}
		err = fmt.Errorf("%w: %w", job.ErrPeerLost, err)
	}
	r.Complete(err)
	c.receives--
	c.releaseIfDone()
}

func (c *context) Free() {
	c.freed = true
	delete(c.module.contexts, c.ID())
	c.module.ids.noteClosed()
	c.Stash.Close(c.module.drop)
	c.releaseIfDone()
}

func (c *context) releaseIfDone() {
	if c.freed && c.receives == 0 {
		c.module.ids.release(c.ID())
	}
}
