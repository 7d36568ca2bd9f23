package ob1

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// A context implements pml.Context.
type context struct {
	posted     posted
	unexpected match.Unexpected[stored]
	probes     match.Probes

	m     *module
	id    uint32
	rank  int
	world []int // It has each member's process, and ids its id for the context.
	ids   []uint32
	freed bool

	peeked uint8 // Peek has last looked at this member.
}

func (m *module) NewContext() (pml.Context, error) {
	for m.contexts[m.nextID] != nil { // Memory runs out long before ids do.
		m.nextID++
	}
	c := &context{m: m, id: m.nextID}
	m.contexts[c.id] = c
	m.nextID++
	return c, nil
}

// context returns nil if the id has been freed.
func (m *module) context(id uint32) *context {
	if c := m.lastContext; c == nil || c.id != id {
		m.lastContext = m.contexts[id]
	}
	return m.lastContext
}

func (c *context) ID() uint32 { return c.id }

func (c *context) Bind(rank int, world []int, ids []uint32) {
	c.rank, c.world, c.ids = rank, world, ids
}

func (c *context) Probe(r *job.Request, from, tag int, claim bool) bool {
	msg := c.unexpected.Find(match.KeyOf(from, tag))
	if msg == nil {
		return false
	}
	r.Status = statusOf(msg)
	if claim {
		c.unexpected.Remove(msg)
		c.m.claims++
		c.m.claimed[c.m.claims], r.Handle = msg, c.m.claims
	}
	return true
}

// Watch makes the context a pml.Watcher.
func (c *context) Watch(r *job.Request, from, tag int) {
	if !c.failIfLost(r, from) {
		c.probes.Add(match.KeyOf(from, tag), r)
	}
}

func (c *context) RecvClaimed(r *job.Request, dst datatype.Buffer) {
	msg := c.m.claimed[r.Handle]
	delete(c.m.claimed, r.Handle)
	c.m.receiveStored(r, dst, msg)
}

func (c *context) Cancel(r *job.Request) bool {
	if !c.posted.withdraw(r) {
		return c.probes.Cancel(r)
	}
	c.endIfDone()
	r.Complete(job.ErrCanceled)
	return true
}

// Unmatched makes the context a pml.Lister.
func (c *context) Unmatched(visit func(job.Status)) {
	for _, msg := range c.unexpected.Messages() {
		visit(statusOf(msg))
	}
}

func (c *context) Free() {
	c.freed = true
	c.probes.Close()
	for _, msg := range c.unexpected.Messages() {
		c.unexpected.Remove(msg)
		if msg.Body.isRTS {
			msg.Body.peer.ackAll(msg.Body.rts)
		}
		c.m.release(msg)
	}
	c.endIfDone()
}

// endIfDone forgets a freed context once no receive waits in it.
func (c *context) endIfDone() {
	if c.freed && c.posted.empty() {
		delete(c.m.contexts, c.id)
		c.m.lastContext = nil
	}
}
