package sm

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/op"
)

// swap gives the other of two ranks size bytes of src, and puts its bytes in dst. Each offset is into
// a packed stream, and the two parts may be the same memory.
func (m *communicator) swap(dst datatype.Buffer, dstOffset int, src datatype.Buffer, srcOffset, size int) error {
	pieces := m.plan.pieces(size, 1)
	return m.segment.exchange(pieces.Count, func(slot []byte, in, out int) {
		if in >= 0 {
			piece := pieces.At(in)
			dst.UnpackAt(slot[:piece.Len()], dstOffset+piece.Start)
		}
		piece := pieces.At(out)
		src.PackAt(slot[:piece.Len()], srcOffset+piece.Start)
	})
}

// allreduceSwapped has each of two ranks combine all of the other's operand with its own.
func (m *communicator) allreduceSwapped(dst, src []byte, k op.Kernel) error {
	seg := m.segment
	pieces := m.plan.pieces(len(src), k.Unit())
	return seg.exchange(pieces.Count, func(slot []byte, in, out int) {
		if in >= 0 {
			seg.combine(k, pieces.At(in).Of(dst), pieces.At(in).Of(src), slot)
		}
		cpu.CopyPreemptible(slot, pieces.At(out).Of(src))
	})
}

// allreduceHalves has each of two ranks combine every other share. A slot goes out with the operand of a
// share, and comes back with its result. As many bytes cross as in allreduceSwapped, for half the sums.
func (m *communicator) allreduceHalves(dst, src []byte, k op.Kernel) error {
	const perRound = 2 * slotsPerRank // A round has this many posts of each rank, and this many shares in all.
	seg := m.segment
	count := shm.RoundUp(m.plan.pieces(len(src), k.Unit()).Count, perRound)
	shares := stream.Divide(len(src), count, k.Unit())
	shareOf := func(rank, post int) stream.Span {
		return shares.At(post - post%perRound + rank*slotsPerRank + post%slotsPerRank)
	}
	return seg.exchange(count, func(slot []byte, in, out int) {
		if out%perRound >= slotsPerRank {
			own := shareOf(seg.rank, in)
			seg.combine(k, own.Of(dst), own.Of(src), slot)
			cpu.CopyPreemptible(slot, own.Of(dst))
			return
		}
		if in >= 0 {
			cpu.CopyPreemptible(shareOf(1-seg.rank, in).Of(dst), slot)
		}
		cpu.CopyPreemptible(slot, shareOf(1-seg.rank, out).Of(src))
	})
}

// reducePair is reduceFlat for two ranks, which need no tree.
func (m *communicator) reducePair(dst, src []byte, k op.Kernel, root int) error {
	seg := m.segment
	return seg.inSteps(len(src), m.plan.piece(len(src), k.Unit()), func(offset, n int) error {
		own := src[offset:][:n]
		if err := seg.postOperand(own, root); err != nil || !getsResult(seg.rank, root) {
			return err
		}
		other, err := seg.read(1-seg.rank, n)
		if err == nil {
			seg.heardFromAll()
			seg.combine(k, dst[offset:][:n], own, other)
		}
		return err
	})
}

// combine puts the operand of rank 0 on the left.
func (seg *segment) combine(k op.Kernel, dst, own, other []byte) {
	if seg.rank != 0 {
		own, other = other, own
	}
	k.Combine(dst, own, other)
}
