package mpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
)

// Dup returns a communicator of the same ranks, whose messages and collectives are apart from c's.
// All ranks call it.
func (c *Comm) Dup() (*Comm, error) {
	c = c.orNull()
	return c.derive(derivation{name: "Dup", mine: splitRecord{Key: c.rank}})
}

// Split returns a communicator of the ranks that give the same color, ordered by key and then by
// their rank in c. All ranks call it. A color is 0 or more, or Undefined, for which it returns nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	d := derivation{name: "Split", mine: splitRecord{Color: color, Key: key}}
	if color < 0 && color != Undefined {
		d.localErr = fmt.Errorf("%w: color %d is negative; Undefined joins nothing", ErrArg, color)
	}
	return c.orNull().derive(d)
}

// SplitShared returns a communicator of c's ranks on this node, which can share memory. All ranks
// call it.
func (c *Comm) SplitShared() (*Comm, error) {
	d := derivation{name: "SplitShared"}
	if c = c.orNull(); c.queue != nil {
		d.mine.Color = c.session.env.Node(c.session.env.Rank())
	}
	return c.derive(d)
}

// Create returns a communicator whose rank i is ranks[i] of c. Only those ranks need call it, and
// any other gets nil. Calls that may run at the same time need different tags, which have nothing to
// do with the tags of messages.
func (c *Comm) Create(ranks []int, tag int) (*Comm, error) {
	c = c.orNull()
	if err := c.checkGroup(ranks, tag); err != nil {
		return nil, c.session.callError("Create", err)
	}
	if !slices.Contains(ranks, c.rank) {
		return nil, nil
	}
	ranks = slices.Clone(ranks)
	return c.derive(derivation{
		name:  "Create",
		mine:  splitRecord{Check: hashInts(ranks...)},
		check: allAgree("the list of ranks"),
		run:   func(f func(*coll.Comm) error) error { return c.queue.CreateGroup("Create", ranks, tag, f) },
	})
}

func (c *Comm) checkGroup(ranks []int, tag int) error {
	if err := cmp.Or(c.checkUsable(), c.checkTag(tag)); err != nil {
		return err
	}
	seen := make(map[int]bool, min(len(ranks), len(c.world)))
	for _, rank := range ranks {
		if err := c.checkMember(rank); err != nil {
			return err
		}
		if seen[rank] {
			return fmt.Errorf("%w: %d is listed twice", ErrRank, rank)
		}
		seen[rank] = true
	}
	return nil
}

// Translate returns the rank in to of one of c's ranks, or Undefined if it is not a member of both.
// ProcNull stays as it is.
func (c *Comm) Translate(rank int, to *Comm) int {
	c, to = c.orNull(), to.orNull()
	if rank == ProcNull {
		return ProcNull
	}
	if c.has(rank) {
		if i := slices.Index(to.world, c.world[rank]); i >= 0 {
			return i
		}
	}
	return Undefined
}

// Free ends this rank's use of the communicator, without waiting for the others. Operations in
// flight still complete, and messages that no receive has been posted for are dropped. It also frees
// a communicator that has been revoked.
func (c *Comm) Free() error {
	if c == nil || c.queue == nil {
		return nil
	}
	c.engine.Lock()
	err := c.engine.Err()
	if c == c.session.world {
		err = fmt.Errorf("%w: the world lasts until Finalize", ErrArg)
	} else if c.freed {
		err = errFreed
	}
	c.freed = c.freed || err == nil
	c.engine.Unlock()
	if err == nil {
		c.release()
	}
	return c.session.callError("Free", err)
}
