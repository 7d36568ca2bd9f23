package coll

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// A Comm is what an algorithm sees of a communicator. It is used by one goroutine at a time, inside
// a collective, and without the engine's lock.
//
// Transfers return no errors. As in a bufio.Writer the first is recorded, and becomes the result of
// the collective. So an algorithm always runs to its end: once the engine has stopped or the
// communicator is revoked its transfers do nothing, and after a mismatch they pass it on; see [Comm.Fail].
type Comm struct {
	*operation // The collective that is running shares it with the Comm's subsets.

	queue *Queue
	rank  int
	world []int
	peers []int // It maps ranks to those of the matching context, and is nil if they are the same.
	// concurrent says that the Comm is one operation's own, or a subset of that, and so makes no serial contexts.
	concurrent bool

	candidates []candidate // The best comes first. It is empty before the first collective.
	subsets    []*Comm
	kind       Kind // This is the collective that is being dispatched.
	module     int  // This indexes the component that is being tried.

	transfers []transfer // These have not been waited for, and the oldest comes first.
	started   int        // The PML has been given this many of them.
	finished  Transfer   // This is the number of transfers[0].
}

// Env returns the rank's view of the job.
func (c *Comm) Env() job.Env { return c.queue.set.env }

// Rank returns this rank's place in the communicator.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.world) }

// WorldRanks returns each rank's rank in the job. The caller must not change the slice.
func (c *Comm) WorldRanks() []int { return c.world }

// SharesCores reports whether all ranks compete for the processors of one machine. A collective then takes as long
// as all its work together, so the fewest messages do better than the fewest rounds. All ranks get the same answer.
func (c *Comm) SharesCores() bool {
	return !slices.ContainsFunc(c.world, func(rank int) bool { return !c.Env().SharesCores(rank) })
}

// WaitingFor returns what the report on a job that hangs should say of a wait for a rank. A context
// needs it only if it waits by other means than transfers; see [Comm.Until].
func (c *Comm) WaitingFor(rank int) job.Call {
	return job.Call{Name: c.name, Direction: job.FromPeer, Context: c.queue.state.Context.ID() + 1, Peer: c.peer(rank), Tag: c.tag}
}

// bind lends c and its subsets to an operation.
func (c *Comm) bind(o *operation) {
	c.operation = o
	for _, sub := range c.subsets {
		sub.bind(o)
	}
}

func (c *Comm) waitWithSubsets() {
	for _, sub := range c.subsets {
		sub.waitWithSubsets()
	}
	c.WaitAll()
}

// Subset returns a Comm whose rank i is c's ranks[i], or nil if this rank is not among them. It has
// contexts of its own, is used only inside c's collectives, and is freed with c. Making one involves no
// other rank. Its messages match as c's do, so two ranks must use c and the subsets that they have in
// common in the same order. ranks must not change afterwards.
func (c *Comm) Subset(ranks []int) *Comm {
	sub := c.among(ranks)
	if sub != nil {
		c.subsets = append(c.subsets, sub)
	}
	return sub
}

func (c *Comm) among(ranks []int) *Comm {
	sub := &Comm{operation: c.operation, queue: c.queue, concurrent: c.concurrent, rank: -1,
		world: make([]int, len(ranks)), peers: make([]int, len(ranks))}
	for i, rank := range ranks {
		sub.world[i], sub.peers[i] = c.world[rank], c.peer(rank)
		if rank == c.rank {
			sub.rank = i
		}
	}
	if sub.rank < 0 {
		return nil
	}
	return sub
}

func (c *Comm) peer(rank int) int {
	if c.peers == nil {
		return rank
	}
	return c.peers[rank]
}

// SetUp runs f, in which a context sets itself up, and returns the error of its transfers. All ranks call it.
// An earlier error of the collective does not spoil those transfers, and no rank takes them for data.
func (c *Comm) SetUp(f func()) error {
	earlier, tag := c.err, c.tag
	c.err, c.tag = nil, c.tagWith(setUpDigest)
	f()
	c.WaitAll()
	err := c.err
	c.err, c.tag = cmp.Or(earlier, err), tag
	return err
}

// NewKey returns the same string on all ranks, which rank 0 has never returned before. That makes it
// a key for Env.Segment over WorldRanks. All ranks call it; it sends a few small messages, as SetUp does.
func (c *Comm) NewKey() (string, error) {
	number := c.Scratch(8)
	err := c.SetUp(func() {
		if c.rank == 0 {
			binary.LittleEndian.PutUint64(number, c.queue.set.keys.Add(1))
		} else {
			c.Recv(datatype.Slice(number), (c.rank-1)/2)
		}
		for child := 2*c.rank + 1; child < min(2*c.rank+3, c.Size()); child++ {
			c.Send(datatype.Slice(number), child)
		}
	})
	return fmt.Sprintf("coll.%d.%d", c.world[0], binary.LittleEndian.Uint64(number)), err
}

// tagWith returns the collective's tag with another digest, if it has room for one.
func (c *Comm) tagWith(digest uint16) int {
	if !pml.IsCollectiveTag(c.tag) {
		return c.tag
	}
	return pml.CollectiveTag(uint8(c.number), digest)
}

func (c *Comm) freeContexts() {
	for _, each := range c.candidates {
		if !each.borrowed {
			each.Free()
		}
	}
	for _, sub := range c.subsets {
		sub.freeContexts()
	}
	clear(c.candidates)
	c.candidates, c.subsets = c.candidates[:0], nil
}
