package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Gather has every rank post its block in pieces, which only the root reads.
func (m *communicator) Gather(dst, src datatype.Buffer, root int) error {
	block := src.Size()
	if err := m.begin(m.envelopeFor(coll.Gather, block, root), m.plan.forPair(block, flat)); err != nil {
		return err
	}
	seg, piece := m.segment, m.plan.piece(block, 1)
	defer seg.endCall()
	if seg.rank != root {
		return seg.inSteps(block, piece, func(offset, n int) error { return seg.pack(src, offset, n) })
	}
	if err := seg.post(nil); err != nil {
		return err
	}
	m.c.Copy(m.c.Block(dst, root), src)
	return seg.inSteps(block, piece, func(offset, n int) error {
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

// Scatter has the root post a piece of each other rank's block.
func (m *communicator) Scatter(dst, src datatype.Buffer, root int) error {
	block := dst.Size()
	if err := m.begin(m.envelopeFor(coll.Scatter, block, root), m.plan.scatter(block)); err != nil {
		return err
	}
	seg, others := m.segment, m.plan.ranks-1
	defer seg.endCall()
	piece := min(m.plan.piece(block, 1), m.plan.fragment/others)
	if seg.rank == root {
		err := seg.inSteps(block, piece, func(offset, n int) error { return seg.packForOthers(src, block, offset, n) })
		m.c.Copy(dst, m.c.Block(src, root))
		return err
	}
	if err := seg.post(nil); err != nil {
		return err
	}
	return seg.inSteps(block, piece, func(offset, n int) error {
		post, err := seg.read(root, others*n)
		if err == nil {
			dst.UnpackAt(post[seg.placeIn(root)*n:][:n], offset)
		}
		return err
	})
}

// packForOthers posts n bytes of each other rank's block of src, beginning with the rank on the right.
func (seg *segment) packForOthers(src datatype.Buffer, block, offset, n int) error {
	others := len(seg.rankBlocks) - 1
	room, err := seg.reserve(others * n)
	if err != nil {
		return err
	}
	for i := range others {
		src.PackAt(room[i*n:][:n], seg.right(i+1)*block+offset)
	}
	seg.publish()
	return nil
}

// placeIn returns which part is this rank's, in a post that has one for each rank to the right of its writer.
func (seg *segment) placeIn(writer int) int { return seg.right(len(seg.rankBlocks)-writer) - 1 }
