package tuned

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/op"
)

var reduceScatter = declare(algorithmSet{
	name: "reduce_scatter", id: 12,
	names:    []string{"non-overlapping", "recursive_halving", "ring", "butterfly=recursive_halving"},
	defaults: reduceScatterDefaults,
}, reduceScatterAlgorithms)

// reduceScatterBlock is a ReduceScatter whose blocks are of one size.
var reduceScatterBlock = declare(algorithmSet{
	name: "reduce_scatter_block", id: 13,
	names: []string{"basic_linear=non-overlapping", "recursive_doubling=recursive_halving", "recursive_halving",
		"butterfly=recursive_halving"},
	defaults: reduceScatterDefaults,
}, reduceScatterAlgorithms)

var reduceScatterDefaults = []rule{
	{ranks: upTo(3), use: "ring"},
	{bytes: upTo(128 << 10), use: "recursive_halving"}, // It moves n, in log p rounds.
	{ranks: atLeast(64), bytes: upTo(4 << 20), use: "recursive_halving"},
	{use: "ring"}, // It moves n, in p rounds, with scratch memory for two blocks.
	{use: "non-overlapping", options: options{segment: defaultSegment}},
}

var reduceScatterAlgorithms = []algorithm[func(c *call, dst, src []byte, bounds []int, k op.Kernel)]{
	{name: "non-overlapping", run: reduceThenScatter},
	{name: "recursive_halving", run: reduceScatterRecursiveHalving, needs: commutative},
	{name: "ring", run: reduceScatterRing, needs: commutative},
}

func reduceThenScatter(c *call, dst, src []byte, bounds []int, k op.Kernel) {
	var result []byte
	if c.Rank() == 0 {
		result = c.Scratch(len(src))
	}
	reduceBinomial(c, result, src, k, 0)
	scatterLinear(c, raw(dst), blocks{whole: raw(result), bounds: bounds}, 0)
}

// reduceScatterRecursiveHalving gives the far half of the ranks their half of the blocks, and takes
// theirs of ours; then does the same within each half.
func reduceScatterRecursiveHalving(c *call, dst, src []byte, bounds []int, k op.Kernel) {
	q := c.cube(0)
	if !q.inside {
		c.Send(raw(src), q.pairedRank)
		c.Recv(raw(dst), q.pairedRank)
		return
	}
	// blocksOf returns the blocks of the count virtual ranks, a power of two, among which is the given one.
	blocksOf := func(vrank, count int) stream.Span {
		first := vrank & -count
		return stream.Span{Start: bounds[q.lowest(first)], End: bounds[q.lowest(first+count)]}
	}
	p := partial{c: c, kernel: k, value: src, out: c.Scratch(len(src))}
	p.fold(&q)
	for bit := q.size / 2; bit > 0; bit /= 2 {
		p.exchangeAndCombine(blocksOf(q.vrank, bit), blocksOf(q.vrank^bit, bit), q.across(bit))
	}
	if q.pairedRank != none {
		c.Send(raw(p.out[bounds[q.pairedRank]:bounds[q.pairedRank+1]]), q.pairedRank)
	}
	c.Copy(raw(dst), raw(p.out[bounds[c.Rank()]:bounds[c.Rank()+1]]))
}

// reduceScatterRing starts each block at the rank to the right of its owner. The block goes once round
// the ring, and every rank adds its share.
func reduceScatterRing(c *call, dst, src []byte, bounds []int, k op.Kernel) {
	block := func(rank int) []byte { return src[bounds[rank]:bounds[rank+1]] }
	largest := 0
	for rank := range c.Size() {
		largest = max(largest, len(block(rank)))
	}
	// Two spare blocks take turns: one is sent while the other is received.
	spares := c.spare(min(c.Size()-1, 2) * largest)

	outgoing := block(c.left(1))
	for step := range c.Size() - 1 {
		share := block(c.left(step + 2))
		incoming := spares[step%2*largest:][:len(share)]
		sum := incoming
		if step == c.Size()-2 {
			sum = dst
			if !same(dst, share) {
				incoming = dst
			}
		}
		c.Exchange(raw(incoming), c.left(1), raw(outgoing), c.right(1))
		c.combine(k, sum, incoming, share)
		outgoing = sum
	}
}
