package han

import "github.com/starling-mpi/starling/datatype"

// Allgather gathers each node's blocks into a bundle. The leaders swap bundles, and hand them round.
func (m *communicator) Allgather(dst, src datatype.Buffer) error {
	m.c.Announce("hierarchical")
	var stream []byte
	if m.inOrder {
		stream = m.c.Staging(dst)
	} else {
		stream = m.c.Scratch(dst.Size())
	}
	var bundle datatype.Buffer
	if m.interNode != nil {
		bundle = datatype.Slice(stream[m.starts[m.node]*src.Size() : m.starts[m.node+1]*src.Size()])
	}
	m.intraNode.Gather(bundle, src, leader)
	block := func(rank int) datatype.Buffer { return m.c.Block(dst, rank) }
	if m.shareBundles(stream, block); m.inOrder {
		m.c.Copy(dst, datatype.Slice(stream))
	} else {
		m.unbundle(stream, block)
	}
	return nil
}

// Allgatherv takes the steps of Allgather.
func (m *communicator) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	m.c.Announce("hierarchical")
	block := func(rank int) datatype.Buffer { return dst[rank] }
	stream := m.c.Scratch(sizeOf(m.byNode, block))
	if m.interNode != nil {
		rest := stream[sizeOf(m.byNode[:m.starts[m.node]], block):]
		for _, rank := range m.ranksOn(m.node) {
			m.bundles = append(m.bundles, cutOff(&rest, dst[rank].Size()))
		}
	}
	m.intraNode.Gatherv(m.bundles, src, leader)
	m.dropBundles()
	m.shareBundles(stream, block)
	m.unbundle(stream, block)
	return nil
}

// shareBundles fills a stream of all blocks, node after node, of which each leader has its node's part.
func (m *communicator) shareBundles(stream []byte, block func(rank int) datatype.Buffer) {
	if rest := stream; m.interNode != nil {
		for node := range m.leaders {
			m.bundles = append(m.bundles, cutOff(&rest, sizeOf(m.ranksOn(node), block)))
		}
		m.interNode.Allgatherv(m.bundles, m.bundles[m.node])
		m.dropBundles()
	}
	m.intraNode.Bcast(datatype.Slice(stream), leader)
}

// dropBundles lets go of the user's memory.
func (m *communicator) dropBundles() {
	clear(m.bundles)
	m.bundles = m.bundles[:0]
}

// unbundle puts a stream of blocks, node after node, in their places.
func (m *communicator) unbundle(stream []byte, block func(rank int) datatype.Buffer) {
	for _, rank := range m.byNode {
		dst := block(rank)
		m.c.Copy(dst, cutOff(&stream, dst.Size()))
	}
}

func sizeOf(ranks []int, block func(rank int) datatype.Buffer) (size int) {
	for _, rank := range ranks {
		size += block(rank).Size()
	}
	return size
}

// cutOff takes the first n bytes off a stream.
func cutOff(stream *[]byte, n int) datatype.Buffer {
	head := (*stream)[:n]
	*stream = (*stream)[n:]
	return datatype.Slice(head)
}
