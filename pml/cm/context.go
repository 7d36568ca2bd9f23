package cm

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/offload"
)

// A context implements pml.Context and pml.Watcher.
type context struct {
	offload.Context
	module *module
	posted int // This many receives may still match, and so keep the id in use.
	freed  bool
}

func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	if !c.module.refuses(r, src) {
		c.Context.Send(r, src, to, tag, mode)
	}
}

// seek returns an operation that looks for a message from a process.
func (c *context) seek(from, tag int) (op *operation, ignore mtl.Wildcards) {
	if from == pml.AnySource {
		from, ignore = 0, mtl.AnySource
	}
	if tag == pml.AnyTag {
		tag, ignore = 0, ignore|mtl.AnyTag
	} else if pml.IsCollectiveTag(tag) {
		ignore |= mtl.AnyDigest
	}
	op = c.module.newOperation()
	op.Envelope = mtl.Envelope{Context: c.ID(), Source: from, Tag: tag}
	return op, ignore
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	m := c.module
	if m.refuses(r, dst) {
		return
	}
	source := c.Source(from)
	if message, found := c.Stash.Find(source, tag, true); found {
		r.Handle = message.Handle
		c.RecvClaimed(r, dst)
		return
	}
	op, ignore := c.seek(source, tag)
	op.user, op.context, op.posted, r.Handle = r, c, true, op.handle
	c.posted++
	op.receiving = true
	m.setBuffer(op, dst, dst.Size())
	m.mtl.Recv(&op.Request, ignore)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	source := c.Source(from)
	message, found := c.Stash.Find(source, tag, claim)
	if !found {
		op, ignore := c.seek(source, tag)
		found = c.module.mtl.Probe(&op.Request, ignore, claim)
		message = op.claim()
		if !found || !claim {
			c.module.release(op)
		}
	}
	if found {
		r.Status, r.Handle = message.Status, message.Handle
		r.Source = c.Rank(r.Source)
	}
	return found
}

// RecvClaimed gives the MTL no more of dst than the message needs. Refusing a buffer for its size
// would lose the message.
func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	m := c.module
	op := m.operations.All[r.Handle]
	op.user, op.context, op.receiving = r, c, true
	m.setBuffer(op, dst, min(dst.Size(), op.Length))
	m.mtl.RecvClaimed(&op.Request)
}

func (c *context) Cancel(r *job.Request) bool {
	m := c.module
	if c.Stash.Probes.Cancel(r) {
		return true
	}
	op := m.operations.Find(r.Handle)
	if op == nil || op.user != r || !op.posted || op.converted > 0 || !m.mtl.Cancel(&op.Request) {
		return false
	}
	m.Done(&op.Request, job.ErrCanceled)
	return true
}

func (c *context) Free() {
	c.freed = true
	c.Stash.Close(c.module.drop)
	c.module.notice(c.ID())
	c.releaseIfUnused()
}

func (c *context) releaseIfUnused() {
	if c.freed && c.posted == 0 {
		delete(c.module.contexts, c.ID())
	}
}
