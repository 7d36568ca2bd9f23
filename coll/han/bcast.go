package han

import (
	"iter"

	"github.com/starling-mpi/starling/datatype"
)

// Barrier has each leader wait for its node, then for the other leaders, and then release its node.
func (m *communicator) Barrier() error {
	m.c.Announce("hierarchical")
	ignore(m.local.Barrier())
	if m.across != nil {
		ignore(m.across.Barrier())
	}
	return m.local.Bcast(datatype.Slice(m.c.Scratch(1)), leader) // an empty one need not wait
}

// Bcast passes each segment from the root to its node's leader, to the other leaders, and round their nodes.
func (m *communicator) Bcast(buf datatype.Buffer, root int) error {
	c := m.c
	c.Announce("hierarchical")
	if buf.Size() < m.bcastSegment {
		m.relay(buf, root)
		return nil
	}
	var stream []byte
	if c.Rank() == root {
		stream = c.Packed(buf)
	} else {
		stream = c.Staging(buf)
	}
	for start, end := range segments(len(stream), m.bcastSegment) {
		m.relay(datatype.Slice(stream[start:end]), root)
	}
	if c.Rank() != root {
		c.Copy(buf, datatype.Slice(stream))
	}
	return nil
}

func (m *communicator) relay(buf datatype.Buffer, root int) {
	origin := m.nodeOf[root]
	leaderLacksIt := m.node == origin && m.leaders[origin] != root
	if leaderLacksIt {
		ignore(m.local.Bcast(buf, m.localRank(root)))
	}
	if m.across != nil {
		ignore(m.across.Bcast(buf, origin))
	}
	if !leaderLacksIt {
		ignore(m.local.Bcast(buf, leader))
	}
}

// segments cuts a stream. The last segment is always short, if need be empty, so ranks that disagree
// on the size disagree on some segment.
func segments(size, segment int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 0; start <= size && yield(start, min(start+segment, size)); {
			start += segment
		}
	}
}
