package han

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// canCombine reports whether a node's operands may be combined before those of the ranks between them.
func (m *communicator) canCombine(k op.Kernel) bool { return m.inOrder || k.Commutative() }

// Allreduce reduces to each leader, then among the leaders, which hand the result round their nodes.
func (m *communicator) Allreduce(dst, src []byte, k op.Kernel) error {
	if !m.canCombine(k) {
		return coll.ErrSkip
	}
	m.c.Announce("hierarchical")
	if m.interNode == nil {
		m.intraNode.Reduce(nil, src, k, leader)
	} else {
		m.intraNode.Reduce(dst, src, k, leader)
		m.interNode.Allreduce(dst, dst, k)
	}
	return m.intraNode.Bcast(datatype.Slice(dst), leader)
}

// Reduce reduces each segment to the leaders, and from them to the root's leader, which passes it on.
func (m *communicator) Reduce(dst, src []byte, k op.Kernel, root int) error {
	if !m.canCombine(k) {
		return coll.ErrSkip
	}
	c := m.c
	c.Announce("hierarchical")
	last := m.leaders[m.nodeOf[root]]
	result := dst
	if c.Rank() == last && last != root {
		result = c.Scratch(len(src))
	}
	m.reduceToLeader(result, src, k, m.nodeOf[root])
	switch {
	case last == root:
	case c.Rank() == last:
		c.Send(datatype.Slice(result), root)
	case c.Rank() == root:
		c.Recv(datatype.Slice(dst), last)
	}
	return nil
}

// reduceToLeader uses dst only on the leader of the target node.
func (m *communicator) reduceToLeader(dst, src []byte, k op.Kernel, target int) {
	segments := stream.Segments(len(src), m.reduceSegment, k.Unit())
	var room []byte
	if m.interNode != nil && m.node != target {
		room = m.c.Scratch(segments.Each)
	}
	for i := range segments.Count {
		segment := segments.At(i)
		var partial, result []byte
		switch {
		case m.interNode == nil:
		case m.node == target:
			partial, result = segment.Of(dst), segment.Of(dst)
		default:
			partial = room[:segment.Len()]
		}
		m.intraNode.Reduce(partial, segment.Of(src), k, leader)
		if m.interNode != nil {
			m.interNode.Reduce(result, partial, k, target)
		}
	}
}
