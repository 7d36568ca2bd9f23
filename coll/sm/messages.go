package sm

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// minShare is the least that is worth a message from every rank.
const minShare = 16 << 10

// reduceByMessages combines in the same order as the segment's algorithms, so that a communicator's sums do not
// change when it gets a segment. The first few ranks each reduce a share, and send it on.
func (m *communicator) reduceByMessages(dst, src []byte, k op.Kernel, root int) {
	c := m.c
	workers := min(max(len(src)/minShare, 1), c.Size())
	shares := stream.Divide(len(src), workers, k.Unit())
	for worker := range workers {
		if worker != c.Rank() {
			c.Isend(datatype.Slice(shares.At(worker).Of(src)), worker)
		}
	}
	var result datatype.Buffer
	if c.Rank() < workers {
		result = datatype.Slice(m.reduceShare(shares.At(c.Rank()).Of(src), k))
	}
	c.WaitAll() // The sends must end first, as src may be dst.

	for rank := range c.Size() {
		if rank < workers && getsResult(c.Rank(), root) {
			if share := datatype.Slice(shares.At(rank).Of(dst)); rank == c.Rank() {
				c.Copy(share, result)
			} else {
				c.Irecv(share, rank)
			}
		}
		if c.Rank() < workers && getsResult(rank, root) && rank != c.Rank() {
			c.Isend(result, rank)
		}
	}
	c.WaitAll()
}

// reduceShare combines this rank's share with that of every other, in scratch memory.
func (m *communicator) reduceShare(own []byte, k op.Kernel) []byte {
	c, n := m.c, len(own)
	tree, room := m.combinerFor(k, c.Size(), n), c.Scratch(c.Size()*n)
	for rank := range tree.operands {
		if tree.operands[rank] = room[rank*n:][:n]; rank != c.Rank() {
			c.Irecv(datatype.Slice(tree.operands[rank]), rank)
		}
	}
	result := tree.operands[c.Rank()]
	tree.operands[c.Rank()] = own
	c.WaitAll()
	if c.Err() != nil {
		clear(tree.operands)
	} else {
		tree.reduce(result)
	}
	return result
}
