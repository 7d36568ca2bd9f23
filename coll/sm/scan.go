package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/op"
)

func (m *communicator) Scan(dst, src []byte, k op.Kernel) error {
	return m.scan(coll.Scan, dst, src, k)
}

func (m *communicator) Exscan(dst, src []byte, k op.Kernel) error {
	return m.scan(coll.Exscan, dst, src, k)
}

func (m *communicator) scan(kind coll.Kind, dst, src []byte, k op.Kernel) error {
	a := m.plan.scan(len(src), k.Unit())
	if err := m.begin(m.envelopeFor(kind, len(src), everyone), a); err != nil {
		if m.keepsOrder(a, err) {
			return m.scanByMessages(kind, dst, src, k)
		}
		return err
	}
	// If the Op panics this rank stays where it is, until the others hear why.
	var err error
	if a == flat {
		err = m.scanFlat(kind, dst, src, k)
	} else {
		err = m.scanSubtrees(kind, dst, src, k)
	}
	m.segment.endCall()
	return err
}

// scanFlat has each rank combine the posts of all ranks before it.
func (m *communicator) scanFlat(kind coll.Kind, dst, src []byte, k op.Kernel) error {
	seg, count := m.segment, m.segment.rank
	if kind == coll.Scan {
		count++
	}
	piece := m.plan.piece(len(src), k.Unit())
	tree := m.combinerFor(k, max(count, 1), piece)
	return seg.inSteps(len(src), piece, func(offset, n int) error {
		own := src[offset:][:n]
		if err := seg.postOperand(own, m.plan.ranks-1); err != nil || count == 0 {
			return err
		}
		if err := seg.collect(tree.operands, 0, 1, n, stream.Span{Start: 0, End: n}, own); err != nil {
			return err
		}
		tree.reduce(dst[offset:][:n])
		return nil
	})
}

// scanSubtrees runs a subtreeScan for each piece. A rank reads before it posts there, so the envelope has a step of its own.
func (m *communicator) scanSubtrees(kind coll.Kind, dst, src []byte, k op.Kernel) error {
	seg, piece := m.segment, m.plan.piece(len(src), k.Unit())
	if err := seg.post(nil); err != nil {
		return err
	}
	if seg.rank > 0 { // With another size, that rank may make no further post.
		if _, err := seg.cellOf(seg.rank - 1); err != nil {
			return err
		}
	}
	seg.advance()
	s := m.newSubtreeScan(kind, k, piece)
	return seg.inSteps(len(src), piece, func(offset, n int) error {
		return s.run(dst[min(offset, len(dst)):], src[offset:][:n],
			func(from int) ([]byte, error) { return seg.read(from, n) },
			func(total []byte) error { return seg.postOperand(total, m.plan.ranks-1) })
	})
}

// scanByMessages runs a subtreeScan without a segment.
func (m *communicator) scanByMessages(kind coll.Kind, dst, src []byte, k op.Kernel) error {
	c, room := m.c, m.c.Scratch(len(src))
	s := m.newSubtreeScan(kind, k, len(src))
	return s.run(dst, src, func(from int) ([]byte, error) {
		c.Recv(datatype.Slice(room), from)
		return room, nil
	}, func(total []byte) error {
		next := c.Rank() + 1
		for to := next; to < min(next+next&-next, c.Size()); to++ { // These ranks form the next subtree of this size.
			c.Isend(datatype.Slice(total), to)
		}
		c.WaitAll()
		return nil
	})
}

// A subtreeScan has each rank publish the total of the largest subtree of the combiner's tree that ends with it.
// The ranks before any rank form one such subtree for each bit of its number. Rank 6 reads the totals of
// ranks 5 and 3, which are (4 5) and ((0 1) (2 3)).
type subtreeScan struct {
	c         *coll.Comm
	kernel    op.Kernel
	exclusive bool
	spare     []byte // An Exscan keeps its total here, as that is no part of its result.
}

func (m *communicator) newSubtreeScan(kind coll.Kind, k op.Kernel, size int) subtreeScan {
	s := subtreeScan{c: m.c, kernel: k, exclusive: kind == coll.Exscan}
	if s.exclusive {
		s.spare = m.c.Scratch(size)
	}
	return s
}

// run puts the result for own at the start of dst.
func (s *subtreeScan) run(dst, own []byte, read func(from int) ([]byte, error), publish func(total []byte) error) error {
	rank, n, total := s.c.Rank(), len(own), own
	subtreeStart := rank & (rank + 1)
	for start := rank; ; start &= start - 1 { // The ranks from start on have been combined.
		if start == subtreeStart {
			if err := publish(total); err != nil {
				return err
			}
		}
		if start == 0 {
			break
		}
		lower, err := read(start - 1)
		switch {
		case err != nil:
			return err
		case s.c.Err() != nil || n == 0: // The operand is undefined, but other ranks still expect their messages.
		case !s.exclusive:
			s.kernel.Combine(dst[:n], lower, total)
			total = dst[:n]
		default:
			if start > subtreeStart {
				s.kernel.Combine(s.spare[:n], lower, total)
				total = s.spare[:n]
			}
			s.prepend(dst[:n], lower, start == rank)
		}
	}
	if rank == 0 && !s.exclusive {
		cpu.CopyPreemptible(dst, own)
	}
	return nil
}

// prepend combines lower with result, unless that has nothing yet.
func (s *subtreeScan) prepend(result, lower []byte, first bool) {
	if first {
		cpu.CopyPreemptible(result, lower)
	} else {
		s.kernel.Combine(result, lower, result)
	}
}
