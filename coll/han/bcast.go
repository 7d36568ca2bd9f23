package han

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
)

// Barrier has each leader wait for its node, then for the other leaders, and then release its node.
func (m *communicator) Barrier() error {
	m.c.Announce("hierarchical")
	m.intraNode.Barrier()
	if m.interNode != nil {
		m.interNode.Barrier()
	}
	return m.intraNode.Bcast(datatype.Slice(m.c.Scratch(1)), leader) // A Bcast of no bytes need not wait.
}

// Bcast passes each segment from the root to its node's leader, to the other leaders, and round their nodes.
func (m *communicator) Bcast(buf datatype.Buffer, root int) error {
	c := m.c
	c.Announce("hierarchical")
	if buf.Size() < m.bcastSegment {
		m.bcastBothLevels(buf, root)
		return nil
	}
	var packed []byte
	if c.Rank() == root {
		packed = c.Packed(buf)
	} else {
		packed = c.Staging(buf)
	}
	segments := stream.Segments(len(packed), m.bcastSegment, 1)
	for i := range segments.Count {
		m.bcastBothLevels(datatype.Slice(segments.At(i).Of(packed)), root)
	}
	if c.Rank() != root {
		c.Copy(buf, datatype.Slice(packed))
	}
	return nil
}

func (m *communicator) bcastBothLevels(buf datatype.Buffer, root int) {
	origin := m.nodeOf[root]
	leaderLacksIt := m.node == origin && m.leaders[origin] != root
	if leaderLacksIt {
		m.intraNode.Bcast(buf, m.localRank(root))
	}
	if m.interNode != nil {
		m.interNode.Bcast(buf, origin)
	}
	if !leaderLacksIt {
		m.intraNode.Bcast(buf, leader)
	}
}
