// Package offload holds what the layers share that leave matching to a fabric, which knows nothing of
// credit and has no probe that waits.
package offload

import (
	"cmp"
	"slices"
	"sync"

	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// A Context is the part of a pml.Context that does not depend on the fabric. A layer embeds it.
//
// A message names its source as a process, so that its credit can be released even when its context is gone.
type Context struct {
	Stash Stash

	gate      *Gate
	id        uint32
	processes []int // It has each member's process, and peerIDs its id for the context.
	peerIDs   []uint32
	byProcess []int32 // It lists the members sorted by process, and is made when first needed.
}

// NewContext returns a Context whose sends pass this Gate.
func (g *Gate) NewContext(id uint32) Context { return Context{gate: g, id: id} }

// ID implements pml.Context.
func (c *Context) ID() uint32 { return c.id }

// Bind implements pml.Context.
func (c *Context) Bind(_ int, processes []int, ids []uint32) { c.processes, c.peerIDs = processes, ids }

// Watch implements pml.Watcher.
func (c *Context) Watch(r *job.Request, from, tag int) {
	c.Stash.Probes.Add(match.KeyOf(c.Source(from), tag), r)
}

// Source returns what a receive from this rank matches.
func (c *Context) Source(from int) int {
	if from == pml.AnySource {
		return from
	}
	return c.processes[from]
}

// Rank returns the member that is this process.
func (c *Context) Rank(source int) int {
	if source < len(c.processes) && c.processes[source] == source {
		return source
	}
	return c.search(source)
}

func (c *Context) search(source int) int {
	if c.byProcess == nil {
		c.byProcess = make([]int32, len(c.processes))
		for i := range c.byProcess {
			c.byProcess[i] = int32(i)
		}
		slices.SortFunc(c.byProcess, func(a, b int32) int { return cmp.Compare(c.processes[a], c.processes[b]) })
	}
	i, _ := slices.BinarySearchFunc(c.byProcess, source, func(rank int32, source int) int { return cmp.Compare(c.processes[rank], source) })
	return int(c.byProcess[min(i, len(c.processes)-1)])
}

// A Claim is a message that the fabric has taken out of matching.
type Claim struct {
	job.Status        // Its Source is a process.
	Handle     uint64 // It is the layer's own.
}

// A Stash lets a context's probes wait. A fabric can only be asked about one pattern at a time, so
// while any probe waits, the layer claims the messages that no receive takes, oldest first, and puts
// them here. They are older than any that the fabric has, so receives and probes look here first.
type Stash struct {
	Probes   match.Probes
	messages match.Unexpected[claimed]
}

type claimed struct {
	bytes  int
	handle uint64
}

var spareMessages = sync.Pool{New: func() any { return new(match.Message[claimed]) }}

// Add adds a message, and completes the probes that wait for it.
func (s *Stash) Add(c Claim) {
	msg := spareMessages.Get().(*match.Message[claimed])
	msg.Key, msg.Body = match.KeyOf(c.Source, c.Tag), claimed{c.Bytes, c.Handle}
	s.messages.Add(msg)
	s.messages.Announce(msg.Key, &s.Probes)
}

// Find returns the oldest message that matches, and with take removes it.
func (s *Stash) Find(source, tag int, take bool) (Claim, bool) {
	msg := s.messages.Find(match.KeyOf(source, tag))
	if msg == nil {
		return Claim{}, false
	}
	c := claimOf(msg)
	if take {
		s.messages.Remove(msg)
		spareMessages.Put(msg)
	}
	return c, true
}

func claimOf(msg *match.Message[claimed]) Claim {
	return Claim{msg.Key.Status(msg.Body.bytes), msg.Body.handle}
}

// Close fails the probes, and hands over the messages.
func (s *Stash) Close(drop func(Claim)) {
	s.Probes.Close()
	for _, msg := range s.messages.Messages() {
		s.messages.Remove(msg)
		drop(claimOf(msg))
	}
}
