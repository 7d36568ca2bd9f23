package sm

import "github.com/starling-mpi/starling/op"

// reduceSplit gives every rank a share of each piece to reduce, so that a byte is read about twice
// however many ranks there are. A rank need not show its own share of a piece, and puts its result for
// the piece before in that place. So k pieces take k+1 steps. Rank 1 of 3 posts:
//
//	step 0:  src 0  -         src 2
//	step 1:  src 3  result 1  src 5
//	step 2:  -      result 4  -
func (m *communicator) reduceSplit(dst, src []byte, k op.Kernel, root int) error {
	b, ranks := m.board, m.plan.ranks
	longest := m.plan.fragment / ranks / k.Unit() * k.Unit() * ranks
	pieces := (len(src) + longest - 1) / longest
	shares := divide(len(src), pieces*ranks, k.Unit())
	f, room := m.folderFor(k, ranks, shares.each), m.c.Scratch(shares.each)

	var result []byte
	for piece := 0; ; piece++ {
		if err := b.postShares(src, shares, piece, result); err != nil {
			return err
		}
		if piece > 0 && gets(b.rank, root) {
			if err := b.readResults(dst, shares, piece-1); err != nil {
				return err
			}
		}
		if piece == pieces {
			return nil
		}
		own := shares.at(piece*ranks + b.rank).of(src)
		if err := b.collect(f.operands, 0, 1, ranks*shares.each, shares.inPost(b.rank, len(own)), own); err != nil {
			return err
		}
		b.heardFromAll()
		result = room[:len(own)]
		f.fold(result)
		b.advance()
	}
}

// postShares posts the other ranks' shares of a piece, and result in place of this rank's.
func (b *board) postShares(src []byte, shares shares, piece int, result []byte) error {
	ranks := len(b.desks)
	room, err := b.reserve(ranks * shares.each)
	if err != nil {
		return err
	}
	for rank := range ranks {
		share := result
		if rank != b.rank {
			share = shares.at(piece*ranks + rank).of(src)
		}
		copy(shares.inPost(rank, len(share)).of(room), share)
	}
	b.publish()
	return nil
}

// readResults reads each rank's result for a piece.
func (b *board) readResults(dst []byte, shares shares, piece int) error {
	ranks := len(b.desks)
	for d := range ranks {
		from := b.right(d)
		post, err := b.read(from, ranks*shares.each)
		if err != nil {
			return err
		}
		share := shares.at(piece*ranks + from).of(dst)
		copy(share, shares.inPost(from, len(share)).of(post))
	}
	return nil
}

// shares divide a stream into parts of one size, but for the last ones, which may be short or empty.
type shares struct{ total, each int }

func divide(total, parts, unit int) shares {
	return shares{total, (total/unit + parts - 1) / parts * unit}
}

func (s shares) at(i int) span { return span{min(i*s.each, s.total), min((i+1)*s.each, s.total)} }

// inPost returns where a rank's share of n bytes lies in a post.
func (s shares) inPost(rank, n int) span { return span{rank * s.each, rank*s.each + n} }
