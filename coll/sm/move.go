package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// Barrier is a reduction of nothing.
func (m *communicator) Barrier() error {
	a := m.plan.barrier()
	if err := m.begin(m.sign(coll.Barrier, 0, everyone), a); err != nil {
		return err
	}
	b := m.board
	defer b.leave()
	if a == grouped {
		return m.reduceGrouped(nil, nil, noKernel, everyone)
	}
	err := b.post(nil)
	for rank := 0; rank < m.plan.ranks && err == nil; rank++ {
		if rank != b.rank {
			_, err = b.read(rank, 0)
		}
	}
	if err == nil {
		b.heardFromAll()
	}
	return err
}

// Bcast has the root post one piece after another, as far ahead of its readers as its cells allow.
func (m *communicator) Bcast(buf datatype.Buffer, root int) error {
	size := buf.Size()
	if err := m.begin(m.sign(coll.Bcast, size, root), m.plan.bcast(size)); err != nil {
		return err
	}
	b := m.board
	defer b.leave()
	if data, packed := buf.Bytes(); packed && size <= inlineSize {
		return b.bcastShort(data, root)
	}
	piece := m.plan.piece(size, 1)
	if b.rank == root {
		return b.inSteps(size, piece, func(offset, n int) error { return b.pack(buf, offset, n) })
	}
	if err := b.post(nil); err != nil {
		return err
	}
	return b.inSteps(size, piece, func(offset, n int) error { return b.unpack(buf, offset, n, root) })
}

// bcastShort makes the same posts as Bcast's general case.
func (b *board) bcastShort(data []byte, root int) error {
	if b.rank == root {
		return b.post(data)
	}
	if err := b.post(nil); err != nil {
		return err
	}
	c, err := b.cellOf(root)
	if err == nil {
		copy(data, c.inline[:])
		if len(b.desks) == 2 {
			b.heardFromAll()
		}
	}
	return err
}

// Allgather has every rank post a piece of its block, and read those of the others.
func (m *communicator) Allgather(dst, src datatype.Buffer) error {
	block := src.Size()
	a := m.plan.allgather(block)
	if err := m.begin(m.sign(coll.Allgather, block, everyone), a); err != nil {
		return err
	}
	b := m.board
	defer b.leave()
	if a == swapped {
		m.c.Copy(m.c.Block(dst, b.rank), src)
		return m.swap(dst, (1-b.rank)*block, src, 0, block)
	}
	all, packedDst := dst.Bytes()
	if own, packed := src.Bytes(); packed && packedDst && block <= inlineSize {
		return b.allgatherShort(all, own)
	}
	return b.inSteps(block, m.plan.piece(block, 1), func(offset, n int) error {
		room, err := b.reserve(n)
		if err != nil {
			return err
		}
		src.PackAt(room, offset)
		dst.UnpackAt(room, b.rank*block+offset) // now, before a reader takes the lines away
		b.publish()
		for d := 1; d < m.plan.ranks; d++ {
			from := b.right(d)
			if err := b.unpack(dst, from*block+offset, n, from); err != nil {
				return err
			}
		}
		b.heardFromAll()
		return nil
	})
}

// allgatherShort makes the same posts as Allgather's general case.
func (b *board) allgatherShort(all, own []byte) error {
	if err := b.post(own); err != nil {
		return err
	}
	n := len(own)
	copy(all[b.rank*n:], own)
	for d := 1; d < len(b.desks); d++ {
		from := b.right(d)
		c, err := b.cellOf(from)
		if err != nil {
			return err
		}
		copy(all[from*n:], c.inline[:n])
	}
	b.heardFromAll()
	return nil
}

// Alltoall has every rank post a piece of each of its blocks. It takes all those pieces out of src
// before it puts any into dst, and so works in place.
func (m *communicator) Alltoall(dst, src datatype.Buffer) error {
	ranks := m.plan.ranks
	block := src.Size() / ranks
	a := m.plan.alltoall(block)
	if err := m.begin(m.sign(coll.Alltoall, block, everyone), a); err != nil {
		return err
	}
	b := m.board
	defer b.leave()
	if a == swapped {
		m.c.Copy(m.c.Block(dst, b.rank), m.c.Block(src, b.rank))
		return m.swap(dst, (1-b.rank)*block, src, (1-b.rank)*block, block)
	}
	return b.inSteps(block, m.plan.fragment/ranks, func(offset, n int) error {
		room, err := b.reserve(ranks * n)
		if err != nil {
			return err
		}
		for to := range ranks {
			src.PackAt(room[to*n:][:n], to*block+offset)
		}
		b.publish()
		for d := range ranks {
			from := b.right(d)
			post, err := b.read(from, ranks*n)
			if err != nil {
				return err
			}
			dst.UnpackAt(post[b.rank*n:][:n], from*block+offset)
		}
		b.heardFromAll()
		return nil
	})
}

// inSteps cuts size bytes into pieces, and calls do for each in a step of its own. Even an empty
// stream has one.
func (b *board) inSteps(size, piece int, do func(offset, n int) error) error {
	for offset := 0; ; offset += piece {
		if err := do(offset, min(piece, size-offset)); err != nil || size-offset <= piece {
			return err
		}
		b.advance()
	}
}

// pack posts n bytes of the packed stream of src.
func (b *board) pack(src datatype.Buffer, offset, n int) error {
	room, err := b.reserve(n)
	if err == nil {
		src.PackAt(room, offset)
		b.publish()
	}
	return err
}

// unpack reads a rank's post into the packed stream of dst.
func (b *board) unpack(dst datatype.Buffer, offset, n, from int) error {
	post, err := b.read(from, n)
	dst.UnpackAt(post, offset)
	return err
}

// right returns the rank d places after this one, so that readers do not all start on one post.
func (b *board) right(d int) int {
	if d += b.rank; d >= len(b.desks) {
		return d - len(b.desks)
	}
	return d
}
