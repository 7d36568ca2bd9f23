package cm

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mtl"
	"github.com/starling-mpi/starling/pml"
)

// A context implements pml.Context.
type context struct {
	module *module
	id     uint32

	rank    int
	world   []int
	peerIDs []uint32

	posted int // receives that may still match, and so keep the id in use
	freed  bool
}

func (c *context) ID() uint32 { return c.id }

func (c *context) Bind(rank int, world []int, ids []uint32) {
	c.rank, c.world, c.peerIDs = rank, world, ids
}

func (c *context) Send(r *job.Request, src datatype.Buffer, to, tag int, mode pml.Mode) {
	m := c.module
	if m.refuses(r, src) {
		return
	}
	op := m.newOperation()
	op.user, op.Envelope = r, mtl.Envelope{Context: c.peerIDs[to], Source: c.rank, Tag: tag}
	m.setSource(op, src)

	var how mtl.Mode
	if mode&pml.Sync != 0 {
		how |= mtl.Sync
	}
	if mode&pml.More != 0 {
		how |= mtl.More
		m.engine.PollSoon()
	}
	m.mtl.Send(&op.Request, c.world[to], how)
}

// seek returns an operation that looks for a message.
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
	op.Envelope = mtl.Envelope{Context: c.id, Source: from, Tag: tag}
	return op, ignore
}

func (c *context) Recv(r *job.Request, dst datatype.Buffer, from, tag int) {
	m := c.module
	if m.refuses(r, dst) {
		return
	}
	op, ignore := c.seek(from, tag)
	op.user, op.postedIn, r.Handle = r, c, op.handle
	c.posted++
	m.setDestination(op, dst, dst.Size())
	m.mtl.Recv(&op.Request, ignore)
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	op, ignore := c.seek(from, tag)
	found := c.module.mtl.Probe(&op.Request, ignore, claim)
	if found {
		r.Status = job.Status{Source: op.Source, Tag: op.Tag, Bytes: op.Length}
	}
	if found && claim {
		r.Handle = op.handle
	} else {
		c.module.release(op)
	}
	return found
}

// RecvClaimed offers the MTL no more of dst than the message needs. Refusing a buffer for its size
// would lose the message.
func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	m := c.module
	op := m.operations[r.Handle]
	op.user = r
	m.setDestination(op, dst, min(dst.Size(), op.Length))
	m.mtl.RecvClaimed(&op.Request)
}

func (c *context) Cancel(r *job.Request) bool {
	m := c.module
	if r.Handle >= uint64(len(m.operations)) {
		return false
	}
	op := m.operations[r.Handle]
	if op.user != r || op.postedIn != c || !m.mtl.Cancel(&op.Request) {
		return false
	}
	m.Done(&op.Request, job.ErrCanceled)
	return true
}

func (c *context) Free() {
	c.freed = true
	c.module.markStale(c.id)
	c.releaseIfUnused()
}

func (c *context) releaseIfUnused() {
	if c.freed && c.posted == 0 {
		delete(c.module.contexts, c.id)
	}
}
