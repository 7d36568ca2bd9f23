package han

import "github.com/starling-mpi/starling/datatype"

// Allgather gathers each node's blocks into a bundle. The leaders swap bundles, and hand them round.
func (m *communicator) Allgather(dst, src datatype.Buffer) error {
	m.c.Announce("hierarchical")
	stream := m.staging(dst)
	if m.interNode == nil {
		m.intraNode.Gather(datatype.Buffer{}, src, leader)
	} else {
		for node := range m.leaders {
			m.bundles = append(m.bundles, datatype.Slice(m.bundle(stream, node)))
		}
		m.intraNode.Gather(m.bundles[m.node], src, leader)
		m.interNode.Allgatherv(m.bundles, m.bundles[m.node])
		clear(m.bundles)
		m.bundles = m.bundles[:0]
	}
	m.intraNode.Bcast(datatype.Slice(stream), leader)
	m.unbundle(dst, stream)
	return nil
}

// staging returns a place for the blocks of dst, node after node.
func (m *communicator) staging(dst datatype.Buffer) []byte {
	if m.inOrder {
		return m.c.Staging(dst)
	}
	return m.c.Scratch(dst.Size())
}

// unbundle puts a stream of blocks, node after node, into dst in the order of the ranks.
func (m *communicator) unbundle(dst datatype.Buffer, stream []byte) {
	if m.inOrder || m.c.Err() != nil {
		m.c.Copy(dst, datatype.Slice(stream))
		return
	}
	block := len(stream) / len(m.byNode)
	for i, rank := range m.byNode {
		dst.UnpackAt(stream[i*block:][:block], rank*block)
	}
}
