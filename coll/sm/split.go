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
//
// Only the first maxDividers ranks get a share. Any others just post, and read the results.
func (m *communicator) reduceSplit(dst, src []byte, k op.Kernel, root int) error {
	seg, dividers := m.segment, dividersAmong(m.plan.ranks)
	longest := m.plan.fragment / dividers / k.Unit() * k.Unit() * dividers
	pieces := (len(src) + longest - 1) / longest
	shares := stream.Divide(len(src), pieces*dividers, k.Unit())
	tree, room := m.combinerFor(k, m.plan.ranks, shares.Each), m.c.Scratch(shares.Each)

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
		if seg.rank < dividers {
			own := shares.At(piece*dividers + seg.rank).Of(src)
			if err := seg.collect(tree.operands, 0, 1, dividers*shares.Each, inPost(shares, seg.rank, len(own)), own); err != nil {
				return err
			}
			seg.heardFromAll()
			result = room[:len(own)]
			tree.reduce(result)
		}
		seg.advance()
	}
}

// dividersAmong returns how many ranks reduce a share.
func dividersAmong(ranks int) int { return min(ranks, maxDividers) }

// postShares posts the other ranks' shares of a piece, and result in place of this rank's.
func (seg *segment) postShares(src []byte, shares stream.Parts, piece int, result []byte) error {
	dividers := dividersAmong(len(seg.rankBlocks))
	room, err := seg.reserve(dividers * shares.Each)
	if err != nil {
		return err
	}
	for rank := range dividers {
		share := result
		if rank != seg.rank {
			share = shares.At(piece*dividers + rank).Of(src)
		}
		cpu.CopyPreemptible(inPost(shares, rank, len(share)).Of(room), share)
	}
	seg.publish()
	return nil
}

// readResults reads each divider's result for a piece.
func (seg *segment) readResults(dst []byte, shares stream.Parts, piece int) error {
	dividers := dividersAmong(len(seg.rankBlocks))
	for d := range dividers {
		from := (seg.rank + d) % dividers
		post, err := seg.read(from, dividers*shares.Each)
		if err != nil {
			return err
		}
		share := shares.At(piece*dividers + from).Of(dst)
		cpu.CopyPreemptible(share, inPost(shares, from, len(share)).Of(post))
	}
	return nil
}

// inPost returns where a rank's share of n bytes lies in a post.
func inPost(shares stream.Parts, rank, n int) stream.Span {
	return stream.Span{Start: rank * shares.Each, End: rank*shares.Each + n}
}
