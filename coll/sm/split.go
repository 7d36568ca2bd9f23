package sm

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/op"
)

// reduceSplit gives every rank a share of each piece to reduce, so that a byte is read about twice
// however many ranks there are. A rank need not show its own share of a piece, and puts its result for
// the piece before in that place. So k pieces take k+1 steps. Rank 1 of 3 posts:
//
//	step 0:  src 0  -         src 2
//	step 1:  src 3  result 1  src 5
//	step 2:  -      result 4  -
func (m *communicator) reduceSplit(dst, src []byte, k op.Kernel, root int) error {
	seg, ranks := m.segment, m.plan.ranks
	longest := m.plan.fragment / ranks / k.Unit() * k.Unit() * ranks
	pieces := (len(src) + longest - 1) / longest
	shares := stream.Divide(len(src), pieces*ranks, k.Unit())
	tree, room := m.combinerFor(k, ranks, shares.Each), m.c.Scratch(shares.Each)

	var result []byte
	for piece := 0; ; piece++ {
		if err := seg.postShares(src, shares, piece, result); err != nil {
			return err
		}
		if piece > 0 && getsResult(seg.rank, root) {
			if err := seg.readResults(dst, shares, piece-1); err != nil {
				return err
			}
		}
		if piece == pieces {
			return nil
		}
		own := shares.At(piece*ranks + seg.rank).Of(src)
		if err := seg.collect(tree.operands, 0, 1, ranks*shares.Each, inPost(shares, seg.rank, len(own)), own); err != nil {
			return err
		}
		seg.heardFromAll()
		result = room[:len(own)]
		tree.reduce(result)
		seg.advance()
	}
}

// postShares posts the other ranks' shares of a piece, and result in place of this rank's.
func (seg *segment) postShares(src []byte, shares stream.Parts, piece int, result []byte) error {
	ranks := len(seg.rankBlocks)
	room, err := seg.reserve(ranks * shares.Each)
	if err != nil {
		return err
	}
	for rank := range ranks {
		share := result
		if rank != seg.rank {
			share = shares.At(piece*ranks + rank).Of(src)
		}
		cpu.CopyPreemptible(inPost(shares, rank, len(share)).Of(room), share)
	}
	seg.publish()
	return nil
}

// readResults reads each rank's result for a piece.
func (seg *segment) readResults(dst []byte, shares stream.Parts, piece int) error {
	ranks := len(seg.rankBlocks)
	for d := range ranks {
		from := seg.right(d)
		post, err := seg.read(from, ranks*shares.Each)
		if err != nil {
			return err
		}
		share := shares.At(piece*ranks + from).Of(dst)
		cpu.CopyPreemptible(share, inPost(shares, from, len(share)).Of(post))
	}
	return nil
}

// inPost returns where a rank's share of n bytes lies in a post.
func inPost(shares stream.Parts, rank, n int) stream.Span {
	return stream.Span{Start: rank * shares.Each, End: rank*shares.Each + n}
}
