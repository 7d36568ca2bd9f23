package sm

import (
	"errors"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/op"
)

// noKernel serves where there are no bytes to combine.
var noKernel op.Kernel

func (m *communicator) Allreduce(dst, src []byte, k op.Kernel) error {
	return m.reduce(coll.Allreduce, dst, src, k, everyone)
}

func (m *communicator) Reduce(dst, src []byte, k op.Kernel, root int) error {
	return m.reduce(coll.Reduce, dst, src, k, root)
}

func (m *communicator) reduce(kind coll.Kind, dst, src []byte, k op.Kernel, root int) error {
	a := m.plan.reduction(len(src), k, root)
	if err := m.begin(m.envelopeFor(kind, len(src), root), a); err != nil {
		if m.keepsOrder(a, err) {
			m.reduceByMessages(dst, src, k, root)
			return nil
		}
		return err
	}
	// If the Op panics this rank stays where it is, until the others hear why.
	err := m.reduceInSegment(a, dst, src, k, root)
	m.segment.endCall()
	return err
}

// keepsOrder reports whether a reduction that begin has refused is to run here over messages, and announces that.
// Another component would round differently from the segment, unless there are just two operands.
func (m *communicator) keepsOrder(a algorithm, refusal error) bool {
	keeps := m.segment == nil && a != declined && m.plan.ranks > 2 && errors.Is(refusal, coll.ErrSkip)
	if keeps {
		m.c.Announce("messages")
	}
	return keeps
}

func (m *communicator) reduceInSegment(a algorithm, dst, src []byte, k op.Kernel, root int) error {
	switch a {
	case pair:
		return m.reducePair(dst, src, k, root)
	case swapped:
		return m.allreduceSwapped(dst, src, k)
	case halves:
		return m.allreduceHalves(dst, src, k)
	case grouped:
		return m.reduceGrouped(dst, src, k, root)
	case split:
		return m.reduceSplit(dst, src, k, root)
	}
	return m.reduceFlat(dst, src, k, root)
}

// getsResult reports whether a rank is given the result of a reduction.
func getsResult(rank, root int) bool { return root == everyone || root == rank }

// postOperand posts an operand, or just the envelope if only this rank would read it.
func (seg *segment) postOperand(operand []byte, root int) error {
	if seg.rank == root {
		operand = nil
	}
	return seg.post(operand)
}

// reduceFlat has each rank that gets the result work out all of it: one step for each piece.
func (m *communicator) reduceFlat(dst, src []byte, k op.Kernel, root int) error {
	seg := m.segment
	piece := m.plan.piece(len(src), k.Unit())
	tree := m.combinerFor(k, m.plan.ranks, piece)
	return seg.inSteps(len(src), piece, func(offset, n int) error {
		own := src[offset:][:n]
		if err := seg.postOperand(own, root); err != nil || !getsResult(seg.rank, root) {
			return err
		}
		if err := seg.collect(tree.operands, 0, 1, n, stream.Span{Start: 0, End: n}, own); err != nil {
			return err
		}
		seg.heardFromAll()
		tree.reduce(dst[offset:][:n])
		return nil
	})
}

// reduceGrouped has the first rank of each group reduce the group, and those that get the result
// reduce what these leaders post: two steps, in which no rank reads many posts. src fits in a fragment.
func (m *communicator) reduceGrouped(dst, src []byte, k op.Kernel, root int) error {
	seg, ranks, group, n := m.segment, m.plan.ranks, m.plan.group, len(src)
	if err := seg.post(src); err != nil {
		return err
	}
	var partial []byte
	if seg.rank%group == 0 {
		tree := m.combinerFor(k, min(group, ranks-seg.rank), n)
		if err := seg.collect(tree.operands, seg.rank, 1, n, stream.Span{Start: 0, End: n}, src); err != nil {
			return err
		}
		partial = m.c.Scratch(n)
		tree.reduce(partial)
	}

	seg.advance()
	if seg.rank%group == 0 {
		if err := seg.post(partial); err != nil {
			return err
		}
	}
	if !getsResult(seg.rank, root) {
		return nil
	}
	tree := m.combinerFor(k, (ranks+group-1)/group, n)
	if err := seg.collect(tree.operands, 0, group, n, stream.Span{Start: 0, End: n}, partial); err != nil {
		return err
	}
	tree.reduce(dst)
	return nil
}

// collect fills operands with a part of the n-byte posts of ranks first, first+stride and so on. This
// rank's is own.
func (seg *segment) collect(operands [][]byte, first, stride, n int, part stream.Span, own []byte) error {
	for i := range operands {
		rank := first + i*stride
		if rank == seg.rank {
			operands[i] = own
			continue
		}
		post, err := seg.read(rank, n)
		if err != nil {
			clear(operands)
			return err
		}
		operands[i] = part.Of(post)
	}
	return nil
}
