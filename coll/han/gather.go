package han

import "github.com/starling-mpi/starling/datatype"

// Gather brings each node's blocks to its leader, the bundles to the root's leader, and all of them to the root.
func (m *communicator) Gather(dst, src datatype.Buffer, root int) error {
	c, hub := m.c, m.leaders[m.nodeOf[root]]
	c.Announce("hierarchical")
	var stream []byte
	switch c.Rank() {
	case root:
		stream = m.staging(dst)
	case hub:
		stream = c.Scratch(c.Size() * src.Size())
	}
	bundle := m.ownBundle(stream, src.Size(), hub)
	m.intraNode.Gather(bundle, src, leader)
	if m.interNode != nil {
		m.interNode.Gatherv(m.bundles, bundle, m.nodeOf[root])
		m.dropBundles()
	}
	m.forward(stream, hub, root)
	if c.Rank() == root {
		m.unbundle(dst, stream)
	}
	return nil
}

// Scatter takes the steps of Gather backwards.
func (m *communicator) Scatter(dst, src datatype.Buffer, root int) error {
	c, hub := m.c, m.leaders[m.nodeOf[root]]
	c.Announce("hierarchical")
	var stream []byte
	switch c.Rank() {
	case root:
		stream = m.bundled(src)
	case hub:
		stream = c.Scratch(c.Size() * dst.Size())
	}
	m.forward(stream, root, hub)
	bundle := m.ownBundle(stream, dst.Size(), hub)
	if m.interNode != nil {
		m.interNode.Scatterv(bundle, m.bundles, m.nodeOf[root])
		m.dropBundles()
	}
	m.intraNode.Scatter(dst, bundle, leader)
	return nil
}

// ownBundle returns a leader's place for its node's blocks. On the hub, which is the root's leader, that is
// a part of stream, and m.bundles gets all the parts.
func (m *communicator) ownBundle(stream []byte, block, hub int) datatype.Buffer {
	switch {
	case m.c.Rank() == hub:
		m.listBundles(stream)
		return m.bundles[m.node]
	case m.interNode != nil:
		return datatype.Slice(m.c.Scratch(m.intraNode.Size() * block))
	}
	return datatype.Buffer{}
}

// forward copies stream from one rank to another, unless they are the same.
func (m *communicator) forward(stream []byte, from, to int) {
	switch rank := m.c.Rank(); {
	case from == to:
	case rank == from:
		m.c.Send(datatype.Slice(stream), to)
	case rank == to:
		m.c.Recv(datatype.Slice(stream), from)
	}
}

// bundled returns the blocks of src, node after node.
func (m *communicator) bundled(src datatype.Buffer) []byte {
	if m.inOrder {
		return m.c.Packed(src)
	}
	stream, block := m.c.Scratch(src.Size()), src.Size()/len(m.byNode)
	for i, rank := range m.byNode {
		src.PackAt(stream[i*block:][:block], rank*block)
	}
	return stream
}
