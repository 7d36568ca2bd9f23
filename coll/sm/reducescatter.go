package sm

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/op"
)

// ReduceScatter has every rank post a piece of each other rank's block, and combine the pieces of its own.
func (m *communicator) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	var sizes blockSizes
	for rank := range m.plan.ranks {
		sizes.add(bounds[rank+1] - bounds[rank])
	}
	a, operand := m.plan.reduceScatter(sizes.longest, k.Unit()), blocks{src, bounds}
	if err := m.begin(m.envelopeForBlocks(coll.ReduceScatter, sizes), a); err != nil {
		if m.keepsOrder(a, err) {
			m.reduceScatterByMessages(dst, operand, k)
			return nil
		}
		return err
	}
	// If the Op panics this rank stays where it is, until the others hear why.
	var err error
	if a == swapped {
		err = m.reduceScatterSwapped(dst, operand, sizes.longest, k)
	} else {
		err = m.reduceScatterFlat(dst, operand, sizes.longest, k)
	}
	m.segment.endCall()
	return err
}

// blocks are the parts of an operand, one for each rank.
type blocks struct {
	data   []byte
	bounds []int
}

func (b blocks) of(rank int) []byte { return b.data[b.bounds[rank]:b.bounds[rank+1]] }

// clip returns as much as data has of the n bytes at offset.
func clip(data []byte, offset, n int) []byte {
	return data[min(offset, len(data)):min(offset+n, len(data))]
}

func (m *communicator) reduceScatterFlat(dst []byte, src blocks, longest int, k op.Kernel) error {
	seg, others, piece := m.segment, m.plan.ranks-1, 0
	if longest > 0 {
		piece = min(m.plan.piece(longest, k.Unit()), m.plan.fragment/others/k.Unit()*k.Unit())
	}
	tree := m.combinerFor(k, m.plan.ranks, piece)
	return seg.inSteps(longest, piece, func(offset, n int) error {
		room, err := seg.reserve(others * n)
		if err != nil {
			return err
		}
		for i := range others {
			cpu.CopyPreemptible(room[i*n:], clip(src.of(seg.right(i+1)), offset, n))
		}
		seg.publish()
		own := clip(src.of(seg.rank), offset, n)
		for d := 1; d <= others; d++ {
			from := seg.right(d)
			post, err := seg.read(from, others*n)
			if err != nil {
				clear(tree.operands)
				return err
			}
			tree.operands[from] = post[seg.placeIn(from)*n:][:len(own)]
		}
		seg.heardFromAll()
		tree.operands[seg.rank] = own
		tree.reduce(clip(dst, offset, n))
		return nil
	})
}

// reduceScatterSwapped has two ranks swap their blocks through the exchange slots.
func (m *communicator) reduceScatterSwapped(dst []byte, src blocks, longest int, k op.Kernel) error {
	seg, pieces := m.segment, m.plan.pieces(longest, k.Unit())
	own, other, n := src.of(seg.rank), src.of(1-seg.rank), pieces.Each
	return seg.exchange(pieces.Count, func(slot []byte, in, out int) {
		if in >= 0 && in*n < len(own) {
			result := clip(dst, in*n, n)
			seg.combine(k, result, clip(own, in*n, n), slot[:len(result)])
		}
		cpu.CopyPreemptible(slot, clip(other, out*n, n))
	})
}

func (m *communicator) reduceScatterByMessages(dst []byte, src blocks, k op.Kernel) {
	c := m.c
	for rank := range c.Size() {
		if rank != c.Rank() {
			c.Isend(datatype.Slice(src.of(rank)), rank)
		}
	}
	c.Copy(datatype.Slice(dst), datatype.Slice(m.reduceShare(src.of(c.Rank()), k)))
}
