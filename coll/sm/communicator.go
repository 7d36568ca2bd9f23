package sm

import (
	"fmt"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

type communicator struct {
	module *module
	c      *coll.Comm
	plan   plan

	// Only calls are counted, not bytes, so that ranks which disagree on a size still set up together.
	untilSetup int      // It is negative once set-up has been tried.
	segment    *segment // It is nil before set-up, and for good if any rank could not map it.

	combiner *combiner // It is nil until a reduction needs it, as many communicators are short-lived.
}

// begin starts a call in the segment, and returns coll.ErrSkip if it is not to run there.
func (m *communicator) begin(call envelope, a algorithm) error {
	if m.segment == nil {
		if err := m.countDown(); err != nil {
			return err
		}
	}
	seg := m.segment
	seg.call = call
	err := m.c.Err() // After an error this rank posts nothing, so that no rank takes its data for valid.
	switch {
	case seg.stopped.Load():
		err = m.module.whyStopped()
	case a == declined && err != nil:
		err = coll.ErrSkip
	case a == declined:
		// A rank that has another size may be waiting in the segment.
		if err = seg.post(nil); err == nil {
			seg.checkSenders()
			err = coll.ErrSkip
		}
	case err == nil:
		m.c.Announce(string(a))
		return nil
	}
	seg.endCall()
	return err
}

// CanPoll holds for calls in which a rank posts in its cell, and then only reads until it has all that it needs.
func (m *communicator) CanPoll(kind coll.Kind, bytes int) bool {
	switch kind {
	case coll.Barrier, coll.Bcast, coll.Reduce, coll.Allreduce:
		return m.segment != nil && bytes <= m.plan.shortLimit
	}
	return false
}

// checkSenders reads the posts of the ranks whose messages this one is about to wait for, if data goes one way.
// With another size, such a rank would only post, and never learn of the wait.
func (seg *segment) checkSenders() {
	for rank := range seg.rankBlocks {
		if rank != seg.rank && seg.onlyReceivesFrom(rank) {
			_, _ = seg.cellOf(rank) // The Comm records a post that differs.
		}
	}
}

// onlyReceivesFrom reports whether this rank needs data of another rank, which needs none of this one's.
func (seg *segment) onlyReceivesFrom(rank int) bool {
	switch root := int(seg.call.root); seg.call.kind() {
	case coll.Bcast, coll.Scatter:
		return rank == root
	case coll.Reduce, coll.Gather:
		return seg.rank == root
	case coll.Scan, coll.Exscan:
		return rank < seg.rank
	}
	return false
}

// countDown counts a call towards set-up, and returns nil if it has set up the segment.
func (m *communicator) countDown() error {
	due := m.untilSetup == 0
	m.untilSetup = max(m.untilSetup-1, -1)
	if !due {
		return coll.ErrSkip
	}
	key, err := m.c.NewKey()
	if err != nil && m.c.Rank() != 0 { // Ranks that have got the key wait for rank 0's segment.
		return err
	}
	if err := m.mapSegment(key); err != nil {
		coll.Framework.Logf(m.module.params, 10, "sm: a communicator of %d ranks keeps to messages: %v", m.c.Size(), err)
	}
	if !m.onAllRanks(m.segment != nil) {
		m.Free()
		return coll.ErrSkip
	}
	return nil
}

func (m *communicator) mapSegment(key string) error {
	p, l := m.module, layout{m.plan.ranks, m.plan.fragment}
	memory, err := p.env.Segment(m.c.WorldRanks(), key, l.size())
	if err != nil {
		return err
	}
	m.segment = newSegment(m.c, memory, l, p)
	if limit := maxCommunicators.In(p.params); p.segments.Add(1) > int64(limit) {
		m.Free()
		return fmt.Errorf("%s is %d", maxCommunicators.Name(), limit)
	}
	return nil
}

func (m *communicator) onAllRanks(holds bool) bool {
	vote := m.c.Scratch(1)
	vote[0] = 0
	if holds {
		vote[0] = 1
	}
	least, _ := op.Min.For(datatype.Of[byte]()) // Min is defined for bytes.
	err := m.c.SetUp(func() { m.reduceByMessages(vote, vote, least, everyone) })
	return err == nil && vote[0] == 1
}

func (m *communicator) Free() {
	if m.segment != nil {
		m.segment.memory.Unmap()
		m.segment = nil
		m.module.segments.Add(-1)
	}
}
