package han

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// Scan is a scan of each node, in which the leader's operand stands for all ranks up to itself.
func (m *communicator) Scan(dst, src []byte, k op.Kernel) error {
	if !m.inOrder {
		return coll.ErrSkip
	}
	m.c.Announce("hierarchical")
	if before := m.totalBefore(src, k); before != nil {
		k.Combine(dst, before, src)
		src = dst
	}
	return m.intraNode.Scan(dst, src, k)
}

// Exscan takes the steps of Scan.
func (m *communicator) Exscan(dst, src []byte, k op.Kernel) error {
	if !m.inOrder {
		return coll.ErrSkip
	}
	m.c.Announce("hierarchical")
	if before := m.totalBefore(src, k); before != nil {
		operand := m.c.Scratch(len(src))
		k.Combine(operand, before, src)
		m.c.Copy(datatype.Slice(dst), datatype.Slice(before))
		src = operand
	}
	if m.interNode != nil {
		dst = nil
	}
	return m.intraNode.Exscan(dst, src, k)
}

// totalBefore gives each leader but the first the combined operands of the nodes before its own. It returns nil on
// other ranks, and after an error.
func (m *communicator) totalBefore(src []byte, k op.Kernel) (before []byte) {
	var total []byte
	if m.interNode != nil {
		total = m.c.Scratch(len(src))
	}
	if m.node < len(m.leaders)-1 {
		m.intraNode.Reduce(total, src, k, leader)
	} else if m.interNode != nil {
		total = src // No rank needs the last node's total, so any operand will do.
	}
	if m.interNode == nil {
		return nil
	}
	if m.node > 0 {
		before = m.c.Scratch(len(src))
	}
	if m.interNode.Exscan(before, total, k) != nil {
		return nil
	}
	return before
}
