package coll

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/collqueue/lane"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

var mismatchGrace = mca.Duration("coll_base_mismatch_grace", 5*time.Second,
	"how long a rank that has seen ranks disagree goes on with the collective before it fails the job").Level(9)

// A Comm is what an algorithm sees of a communicator. It is used by one goroutine at a time, inside
// a collective, and without the engine's lock.
//
// Transfers return no errors. As in a bufio.Writer the first is recorded, and becomes the result of
// the collective. So an algorithm always runs to its end: once the engine has stopped its transfers
// do nothing, and after a mismatch they keep the other ranks from waiting; see [Comm.Fail].
type Comm struct {
	*family
	rank      int
	world     []int
	peers     []int // each rank's rank in the context; nil if it is the same
	tag       int
	transient bool // it lives for one call, so no component should set anything up for it

	bidders []bidder // best first; nil before the first collective
	subsets []*Comm
	kind    Kind // of the call on offer,
	module  int  // and to whom
	logged  *[kinds]string

	transfers []transfer // those not yet waited for, oldest first
	started   int        // how many of them the PML has
	finished  Transfer   // the number of transfers[0]
}

// Env returns the rank's view of the job.
func (c *Comm) Env() job.Env { return c.selector.env }

// Rank returns this rank's place in the communicator.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.world) }

// WorldRanks returns each rank's rank in the job. The caller must not change the slice.
func (c *Comm) WorldRanks() []int { return c.world }

// Err returns the first error of the collective that is running, on c or a Comm related by Subset.
func (c *Comm) Err() error { return c.err }

// WaitingFor returns what the report on a job that hangs should say of a wait for a rank. A context
// needs it only if it waits by other means than transfers; see [job.Explainer].
func (c *Comm) WaitingFor(rank int) job.Call {
	return job.Call{Name: *c.running, Direction: job.FromPeer, Context: c.space.ID() + 1, Peer: c.peer(rank), Tag: c.tag}
}

// Fail records an error, such as a job.ErrMismatch, unless there is one already.
//
// From then on this rank sends empty messages, so that each rank whose result would depend on it gets
// a mismatch too, and not wrong data. Ranks that disagree may also differ in how many messages they
// expect. So if the collective has not ended after coll_base_mismatch_grace, the error stops the engine.
func (c *Comm) Fail(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	engine := c.engine
	c.watchdog = time.AfterFunc(c.selector.grace, func() {
		engine.Lock()
		defer engine.Unlock()
		engine.Stop(err)
	})
}

// finish ends a collective, and returns its error if it has none of its own.
func (c *Comm) finish(err error) error {
	c.WaitAll()
	c.releaseScratch(0)
	if c.err == nil {
		return err
	}
	if err == nil {
		err = c.err
	}
	c.watchdog.Stop()
	c.err, c.watchdog = nil, nil
	return err
}

// Subset returns a Comm whose rank i is c's ranks[i], or nil if this rank is not among them. It has
// a tag and contexts of its own, is used only inside c's collectives, and is freed with c. Making one
// involves no other rank. Subsets of c that have two ranks in common must be used in the same order
// on both. ranks must not change afterwards.
func (c *Comm) Subset(ranks []int) *Comm {
	sub := c.among(ranks, c.family, max(c.tag-1<<pml.DigestBits, lane.MinTag))
	if sub != nil {
		c.subsets = append(c.subsets, sub)
	}
	return sub
}

func (c *Comm) among(ranks []int, f *family, tag int) *Comm {
	sub := &Comm{family: f, rank: -1, tag: tag, world: make([]int, len(ranks)), peers: make([]int, len(ranks))}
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

// NewKey returns the same string on all ranks, which rank 0 has never returned before. That makes it
// a key for Env.Segment over WorldRanks. All ranks call it; it sends a few small messages, and may be
// used by a context that is setting itself up.
func (c *Comm) NewKey() (string, error) {
	earlier, watchdog := c.err, c.watchdog // which must not spoil these messages
	c.err, c.watchdog = nil, nil

	number := c.Scratch(8)
	if c.rank == 0 {
		binary.LittleEndian.PutUint64(number, c.selector.keys.Add(1))
	} else {
		c.Recv(datatype.Slice(number), (c.rank-1)/2)
	}
	for child := 2*c.rank + 1; child < min(2*c.rank+3, c.Size()); child++ {
		c.Send(datatype.Slice(number), child)
	}

	err := c.err
	if earlier != nil {
		if err != nil {
			c.watchdog.Stop()
		}
		c.err, c.watchdog = earlier, watchdog
	}
	return fmt.Sprintf("coll.%d.%d", c.world[0], binary.LittleEndian.Uint64(number)), err
}

func (c *Comm) freeContexts() {
	for _, b := range c.bidders {
		b.Free()
	}
	for _, sub := range c.subsets {
		sub.freeContexts()
	}
	c.bidders, c.subsets = nil, nil
}
