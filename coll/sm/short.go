package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/op"
)

// TryRun takes the calls in which each rank posts in its cell, and then reads the cells of a run of ranks. Other
// ranks may take the general way, as their buffers have gaps, so it makes the posts that they expect.
func (m *communicator) TryRun(kind coll.Kind, root int, dst, src []byte, k op.Kernel) bool {
	seg := m.segment
	if kind == coll.Bcast {
		src = dst
	}
	if seg == nil || len(src) > m.plan.shortLimit || seg.stopped.Load() {
		return false
	}
	size, a, first, end := len(src), flat, 0, m.plan.ranks
	switch kind {
	case coll.Barrier, coll.Allgather, coll.Allreduce:
		root = everyone
	case coll.Scan:
		root, end = everyone, seg.rank+1
	case coll.Exscan:
		root, end = everyone, seg.rank
	case coll.Bcast:
		if a, first, end = pipeline, root, root+1; seg.rank == root {
			dst = nil
		} else {
			src = nil
		}
	case coll.Gather, coll.Reduce:
		if seg.rank != root {
			end = 0
		}
	default:
		return false
	}
	if m.plan.ranks == 2 && size > 0 && (kind == coll.Reduce || kind == coll.Allreduce) {
		a = pair
	}
	m.c.Announce(string(a))
	seg.call = m.envelopeFor(kind, size, root)

	// If the Op panics this rank stays where it is, until the others hear why.
	switch err := seg.postAndAwait(src, first, end); {
	case err != nil && m.c.Err() == nil:
		m.c.Fail(err)
	case err != nil || len(dst) == 0:
	case kind == coll.Gather || kind == coll.Allgather:
		copy(dst[seg.rank*size:], src) // This comes first, as src may lie anywhere in dst.
		for rank := range end {
			if rank != seg.rank {
				copy(dst[rank*size:], seg.blockOf(rank, src))
			}
		}
	case end-first == 1:
		copy(dst, seg.blockOf(first, src))
	case end == 2:
		k.Combine(dst, seg.blockOf(0, src), seg.blockOf(1, src))
	default:
		tree := m.combinerFor(k, end, size)
		for rank := range end {
			tree.operands[rank] = seg.blockOf(rank, src)
		}
		tree.reduce(dst)
	}
	seg.endCall()
	return true
}

// postAndAwait posts in this step, and waits for the posts of the other ranks from first up to end.
func (seg *segment) postAndAwait(data []byte, first, end int) error {
	err := seg.post(data)
	missing := len(seg.rankBlocks) - 1
	for rank := first; rank < end && err == nil; rank++ {
		if rank != seg.rank {
			_, err = seg.cellOf(rank)
			missing--
		}
	}
	if err == nil && missing == 0 {
		seg.heardFromAll()
	}
	return err
}

// blockOf returns what a rank has posted in its cell. This rank's cell may have gone to another processor's
// cache, so own stands in for it.
func (seg *segment) blockOf(rank int, own []byte) []byte {
	if rank == seg.rank {
		return own
	}
	return seg.rankBlocks[rank].cells[seg.now.cell()].inline[:seg.call.size]
}
