package han

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// maxBundles is the most nodes that a root deals with one by one. Beyond it a tree is faster.
const maxBundles = 64

// Allgather gathers each node's blocks into a bundle. The leaders swap bundles, and hand them round.
func (m *module) Allgather(dst, src datatype.Buffer) error {
	m.c.Announce("hierarchical")
	stream := m.staging(dst)
	if m.across == nil {
		ignore(m.local.Gather(datatype.Buffer{}, src, leader))
	} else {
		for node := range m.leaders {
			m.bundles = append(m.bundles, datatype.Slice(m.bundle(stream, node)))
		}
		ignore(m.local.Gather(m.bundles[m.node], src, leader))
		ignore(m.across.Allgatherv(m.bundles, m.bundles[m.node]))
		clear(m.bundles)
		m.bundles = m.bundles[:0]
	}
	ignore(m.local.Bcast(datatype.Slice(stream), leader))
	m.unbundle(dst, stream)
	return nil
}

// worthBundling holds for short blocks, where the number of messages counts. Long ones cross the
// network once either way, and a bundle only adds copies.
func (m *module) worthBundling(block int) bool {
	return block <= m.bundleLimit && len(m.leaders) <= maxBundles
}

// Gather has each leader send its node's blocks to the root in one message.
func (m *module) Gather(dst, src datatype.Buffer, root int) error {
	if !m.worthBundling(src.Size()) {
		return coll.ErrSkip
	}
	c := m.c
	c.Announce("hierarchical")
	if c.Rank() != root {
		own := m.ownBundle(src.Size(), root)
		ignore(m.local.Gather(own, src, m.speaker(root)))
		if m.speaks(root) {
			c.Send(own, root)
		}
		return nil
	}
	stream := c.Scratch(dst.Size())
	for node, from := range m.leaders {
		if node != m.node {
			c.Irecv(datatype.Slice(m.bundle(stream, node)), from)
		}
	}
	ignore(m.local.Gather(datatype.Slice(m.bundle(stream, m.node)), src, m.speaker(root)))
	c.WaitAll()
	m.unbundle(dst, stream)
	return nil
}

// Scatter is Gather in reverse.
func (m *module) Scatter(dst, src datatype.Buffer, root int) error {
	if !m.worthBundling(dst.Size()) {
		return coll.ErrSkip
	}
	c, block := m.c, dst.Size()
	c.Announce("hierarchical")
	if c.Rank() != root {
		own := m.ownBundle(block, root)
		if m.speaks(root) {
			c.Recv(own, root)
		}
		return m.local.Scatter(dst, own, m.speaker(root))
	}
	stream := c.Scratch(src.Size())
	for i, rank := range m.byNode {
		src.PackAt(stream[i*block:][:block], rank*block)
	}
	for node, to := range m.leaders {
		if node != m.node {
			c.Isend(datatype.Slice(m.bundle(stream, node)), to)
		}
	}
	c.Start()
	return m.local.Scatter(dst, datatype.Slice(m.bundle(stream, m.node)), m.speaker(root))
}

// speaker returns the rank in local that holds this node's bundle: the root, or else the leader.
func (m *module) speaker(root int) int {
	if m.nodeOf[root] == m.node {
		return m.localRank(root)
	}
	return leader
}

func (m *module) speaks(root int) bool { return m.speaker(root) == m.local.Rank() }

// ownBundle returns room for this node's blocks on its speaker, and nothing elsewhere.
func (m *module) ownBundle(block, root int) datatype.Buffer {
	if !m.speaks(root) {
		return datatype.Buffer{}
	}
	return datatype.Slice(m.c.Scratch(block * m.local.Size()))
}

// staging returns a place for the blocks of dst, node after node.
func (m *module) staging(dst datatype.Buffer) []byte {
	if m.inOrder {
		return m.c.Staging(dst)
	}
	return m.c.Scratch(dst.Size())
}

// unbundle puts a stream of blocks, node after node, into dst in the order of the ranks.
func (m *module) unbundle(dst datatype.Buffer, stream []byte) {
	if m.inOrder || m.c.Err() != nil {
		m.c.Copy(dst, datatype.Slice(stream))
		return
	}
	block := len(stream) / len(m.byNode)
	for i, rank := range m.byNode {
		dst.UnpackAt(stream[i*block:][:block], rank*block)
	}
}
