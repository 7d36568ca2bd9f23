package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Alltoallv has every rank post a table of its blocks. It meets the others in an order in which two ranks are
// each other's partner, so that it may wait for the messages of any one without deadlock.
func (m *communicator) Alltoallv(dst, src []datatype.Buffer) error {
	a := m.plan.alltoallv()
	if err := m.begin(m.envelopeFor(coll.Alltoallv, unshared, everyone), a); err != nil {
		return err
	}
	seg, ranks := m.segment, m.plan.ranks
	defer seg.endCall()
	if a == swapped {
		return m.alltoallvSwapped(dst, src)
	}
	if err := m.postTable(src, seg.rank); err != nil {
		return err
	}
	m.c.Copy(dst[seg.rank], src[seg.rank])
	var spare []byte
	for step := range ranks {
		peer := (step + ranks - seg.rank) % ranks
		if peer == seg.rank {
			continue
		}
		if t, err := seg.readTable(peer); err != nil {
			m.c.Fail(err) // The other ranks still expect their messages.
		} else {
			spare = m.swapBlock(dst[peer], src[peer], t, peer, spare)
		}
	}
	if m.c.Err() == nil {
		seg.heardFromAll()
	}
	return nil
}

// alltoallvSwapped has two ranks swap their tables through the exchange slots.
func (m *communicator) alltoallvSwapped(dst, src []datatype.Buffer) error {
	rank, peer := m.segment.rank, 1-m.segment.rank
	err := m.segment.exchange(1, func(slot []byte, in, _ int) {
		if in < 0 {
			m.fillTable(slot, src, rank)
		} else {
			m.swapBlock(dst[peer], src[peer], slot, peer, nil)
		}
	})
	if dst[peer].Size() > m.plan.tableLimit || src[peer].Size() > m.plan.tableLimit {
		m.c.Start()
	}
	m.c.Copy(dst[rank], src[rank])
	return err
}

// swapBlock takes this rank's block from a peer's table, and sends the peer's if that is long. In place it sends
// a copy and waits, so that one spare block is enough. It returns that for the next call.
func (m *communicator) swapBlock(dst, src datatype.Buffer, t table, peer int, spare []byte) []byte {
	n := src.Size()
	inPlace := n > m.plan.tableLimit && datatype.Same(dst, src)
	if inPlace {
		if len(spare) < n {
			spare = m.c.Scratch(max(n, 2*len(spare)))
		}
		src.PackAt(spare[:n], 0)
		src = datatype.Slice(spare[:n])
	}
	m.takeBlock(dst, t, m.segment.rank, peer)
	if n > m.plan.tableLimit {
		m.c.Isend(src, peer)
	}
	if inPlace {
		m.segment.moveTo(m.segment.now) // Its fence finds any waiter that the post has missed.
		m.c.WaitAll()
	}
	return spare
}
