package mpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
)

// A derivation is one rank's part in making communicators. Each rank takes a context of its own, and all exchange
// split records, so ranks need not agree on an id and any number of derivations can run at once.
type derivation struct {
	name     string
	mine     splitRecord
	localErr error // It fails the call on all ranks, where returning at once would leave them waiting.

	check func([]splitRecord) error          // It may be nil.
	run   func(func(*coll.Comm) error) error // If set, it chooses who takes part, in place of all ranks in their order.
}

type splitRecord struct {
	Color, Key int
	Check      uint64
	Context    uint32
	Failed     uint32
}

func (c *Comm) derive(d derivation) (*Comm, error) {
	if c.queue == nil {
		return nil, c.session.callError(d.name, errNullComm)
	}
	if d.run == nil {
		d.run = func(f func(*coll.Comm) error) error { return c.queue.Do(d.name, f) }
	}
	var derived *Comm
	err := d.run(func(parent *coll.Comm) (err error) {
		derived, err = c.session.exchangeAndSplit(parent, d)
		return err
	})
	if err != nil {
		return nil, c.collectiveError(d.name, err)
	}
	return derived, nil
}

func (s *Session) exchangeAndSplit(parent *coll.Comm, d derivation) (*Comm, error) {
	state, err := s.newContext()
	if err == nil {
		d.mine.Context = state.Context.ID()
	}
	localErr := cmp.Or(d.localErr, err)
	if localErr != nil {
		d.mine.Failed = 1
	}

	records := make([]splitRecord, parent.Size())
	err = parent.Allgather(Slice(records), Ptr(&d.mine))
	if err = cmp.Or(localErr, err, parent.Err(), firstFailure(records)); err == nil && d.check != nil {
		err = d.check(records)
	}
	if err != nil || d.mine.Color == Undefined {
		s.freeContext(state)
		return nil, err
	}

	var members []int
	for rank, b := range records {
		if b.Color == d.mine.Color {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(records[a].Key, records[b].Key) })
	world, ids := make([]int, len(members)), make([]uint32, len(members))
	for i, rank := range members {
		world[i], ids[i] = parent.WorldRanks()[rank], records[rank].Context
	}
	if slices.Equal(world, parent.WorldRanks()) {
		world = parent.WorldRanks() // All the duplicates share one list.
	}
	return s.newComm(d.name, state, slices.Index(members, parent.Rank()), world, ids), nil
}

func firstFailure(records []splitRecord) error {
	if rank := slices.IndexFunc(records, func(b splitRecord) bool { return b.Failed != 0 }); rank >= 0 {
		return fmt.Errorf("%w: the call has failed on rank %d, whose error says why", ErrMismatch, rank)
	}
	return nil
}

func allAgree(about string) func([]splitRecord) error {
	return func(records []splitRecord) error {
		if rank := slices.IndexFunc(records, func(b splitRecord) bool { return b.Check != records[0].Check }); rank >= 0 {
			return fmt.Errorf("%w about %s: rank %d's differs from rank 0's", ErrMismatch, about, rank)
		}
		return nil
	}
}

// hashInts gives the same value in every process.
func hashInts(values ...int) (h uint64) {
	for _, v := range values {
		h = (h ^ uint64(v) + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
		h ^= h >> 31
	}
	return h
}
