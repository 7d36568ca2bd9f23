package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Gatherv has every rank post a table of its one block.
func (m *communicator) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	if err := m.begin(m.envelopeFor(coll.Gatherv, unshared, root), m.plan.table()); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	if seg.rank != root {
		const skipNone = -1
		if src.Size() > m.plan.tableLimit {
			m.c.Isend(src, root)
		}
		return m.postTable([]datatype.Buffer{src}, skipNone)
	}
	if err := seg.post(nil); err != nil {
		return err
	}
	m.c.Copy(dst[root], src)
	for d := 1; d < m.plan.ranks; d++ {
		from := seg.right(d)
		if t, err := seg.readTable(from); err != nil {
			m.c.Fail(err) // The other ranks' messages must still be received.
		} else {
			m.takeBlock(dst[from], t, 0, from)
		}
	}
	return nil
}

// Scatterv has the root post a table of its blocks.
func (m *communicator) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	if err := m.begin(m.envelopeFor(coll.Scatterv, unshared, root), m.plan.table()); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	if seg.rank == root {
		return m.scatterTable(dst, src)
	}
	if err := seg.post(nil); err != nil {
		return err
	}
	t, err := seg.readTable(root)
	if err == nil {
		m.takeBlock(dst, t, seg.rank, root)
	}
	return err
}

// scatterTable is the root's part of Scatterv.
func (m *communicator) scatterTable(dst datatype.Buffer, src []datatype.Buffer) error {
	root, sends := m.segment.rank, false
	if err := m.postTable(src, root); err != nil {
		return err
	}
	for to, block := range src {
		if to != root && block.Size() > m.plan.tableLimit {
			m.c.Isend(block, to)
			sends = true
		}
	}
	if sends {
		m.c.Start()
	}
	m.c.Copy(dst, src[root])
	return nil
}
