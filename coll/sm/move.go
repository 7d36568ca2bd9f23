package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Barrier is a reduction of nothing.
func (m *communicator) Barrier() error {
	a := m.plan.barrier()
	if err := m.begin(m.envelopeFor(coll.Barrier, 0, everyone), a); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	if a == grouped {
		return m.reduceGrouped(nil, nil, noKernel, everyone)
	}
	return seg.postAndAwait(nil, 0, m.plan.ranks)
}

// Bcast has the root post one piece after another, as far ahead of its readers as its cells allow.
func (m *communicator) Bcast(buf datatype.Buffer, root int) error {
	size := buf.Size()
	if err := m.begin(m.envelopeFor(coll.Bcast, size, root), m.plan.bcast(size)); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	piece := m.plan.piece(size, 1)
	if seg.rank == root {
		return seg.inSteps(size, piece, func(offset, n int) error { return seg.pack(buf, offset, n) })
	}
	if err := seg.post(nil); err != nil {
		return err
	}
	return seg.inSteps(size, piece, func(offset, n int) error { return seg.unpack(buf, offset, n, root) })
}

// Allgather has every rank post a piece of its block, and read those of the others.
func (m *communicator) Allgather(dst, src datatype.Buffer) error {
	block := src.Size()
	a := m.plan.allgather(block)
	if err := m.begin(m.envelopeFor(coll.Allgather, block, everyone), a); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	if a == swapped {
		m.c.Copy(m.c.Block(dst, seg.rank), src)
		return m.swap(dst, (1-seg.rank)*block, src, 0, block)
	}
	return seg.inSteps(block, m.plan.piece(block, 1), func(offset, n int) error {
		room, err := seg.reserve(n)
		if err != nil {
			return err
		}
		src.PackAt(room, offset)
		dst.UnpackAt(room, seg.rank*block+offset) // It is cheapest now, before a reader takes the cache lines away.
		seg.publish()
		for d := 1; d < m.plan.ranks; d++ {
			from := seg.right(d)
			if err := seg.unpack(dst, from*block+offset, n, from); err != nil {
				return err
			}
		}
		seg.heardFromAll()
		return nil
	})
}

// Alltoall has every rank post a piece of each other rank's block. It takes all those pieces out of src
// before it puts any into dst, and so works in place.
func (m *communicator) Alltoall(dst, src datatype.Buffer) error {
	ranks := m.plan.ranks
	block := src.Size() / ranks
	a := m.plan.alltoall(block)
	if err := m.begin(m.envelopeFor(coll.Alltoall, block, everyone), a); err != nil {
		return err
	}
	seg := m.segment
	defer seg.endCall()
	m.c.Copy(m.c.Block(dst, seg.rank), m.c.Block(src, seg.rank))
	if a == swapped {
		return m.swap(dst, (1-seg.rank)*block, src, (1-seg.rank)*block, block)
	}
	return seg.inSteps(block, m.plan.fragment/(ranks-1), func(offset, n int) error {
		if err := seg.packForOthers(src, block, offset, n); err != nil {
			return err
		}
		for d := 1; d < ranks; d++ {
			from := seg.right(d)
			post, err := seg.read(from, (ranks-1)*n)
			if err != nil {
				return err
			}
			dst.UnpackAt(post[seg.placeIn(from)*n:][:n], from*block+offset)
		}
		seg.heardFromAll()
		return nil
	})
}

// inSteps cuts size bytes into pieces, and calls do for each in a step of its own. Even an empty
// stream has one.
func (seg *segment) inSteps(size, piece int, do func(offset, n int) error) error {
	for offset := 0; ; offset += piece {
		if err := do(offset, min(piece, size-offset)); err != nil || size-offset <= piece {
			return err
		}
		seg.advance()
	}
}

// pack posts n bytes of the packed stream of src.
func (seg *segment) pack(src datatype.Buffer, offset, n int) error {
	room, err := seg.reserve(n)
	if err == nil {
		src.PackAt(room, offset)
		seg.publish()
	}
	return err
}

// unpack reads a rank's post into the packed stream of dst.
func (seg *segment) unpack(dst datatype.Buffer, offset, n, from int) error {
	post, err := seg.read(from, n)
	dst.UnpackAt(post, offset)
	return err
}

// right returns the rank d places after this one, so that readers do not all start on one post.
func (seg *segment) right(d int) int {
	if d += seg.rank; d >= len(seg.rankBlocks) {
		return d - len(seg.rankBlocks)
	}
	return d
}
