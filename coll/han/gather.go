package han

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// declines reports whether a Gather or Scatter has blocks too long for the relay. Under a low limit it keeps
// some long ones, as only the digest tells a bundle from another component's message.
func (m *communicator) declines(block datatype.Buffer) bool {
	return block.Size() > max(m.limit, coll.MaxUndigestedSize)
}

// reportToHub sends an empty message in place of a declined Gather's bundle. A leader with a shorter block would
// otherwise wait for ever, with no rank to notice. The root needs none, as the blocks come to it.
func (m *communicator) reportToHub(root int) {
	switch {
	case m.node == m.nodeOf[root]:
	case m.interNode == nil:
		m.c.Send(datatype.Buffer{}, m.leaders[m.node])
	default:
		for _, from := range m.ranksOn(m.node)[1:] {
			m.c.Irecv(datatype.Buffer{}, from)
		}
		m.c.WaitAll()
	}
}

// Gather is Gatherv, if the blocks are short.
func (m *communicator) Gather(dst, src datatype.Buffer, root int) error {
	if m.declines(src) {
		m.reportToHub(root)
		return coll.ErrSkip
	}
	m.run(exchange{everyone, root, m.limit},
		func(from int) datatype.Buffer { return m.c.Block(dst, from) }, func(int) datatype.Buffer { return src })
	return nil
}

// Gatherv relays a block from every rank to the root.
func (m *communicator) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	m.run(exchange{everyone, root, m.limit},
		func(from int) datatype.Buffer { return dst[from] }, func(int) datatype.Buffer { return src })
	return nil
}

// Scatter is Scatterv, if the blocks are short.
func (m *communicator) Scatter(dst, src datatype.Buffer, root int) error {
	if m.declines(dst) {
		return coll.ErrSkip
	}
	m.run(exchange{root, everyone, m.limit},
		func(int) datatype.Buffer { return dst }, func(to int) datatype.Buffer { return m.c.Block(src, to) })
	return nil
}

// Scatterv relays a block from the root to every rank.
func (m *communicator) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	m.run(exchange{root, everyone, m.limit},
		func(int) datatype.Buffer { return dst }, func(to int) datatype.Buffer { return src[to] })
	return nil
}
