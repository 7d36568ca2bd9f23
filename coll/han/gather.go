package han

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Gather is Gatherv, if the blocks are short.
func (m *communicator) Gather(dst, src datatype.Buffer, root int) error {
	if src.Size() > m.limit {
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
	if dst.Size() > m.limit {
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
