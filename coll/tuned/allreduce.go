package tuned

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/op"
)

var allreduce = declare(algorithmSet{
	name: "allreduce", id: 2, segmented: true,
	names: []string{"basic_linear", "nonoverlapping", "recursive_doubling", "ring", "segmented_ring", "rabenseifner",
		"allgather_reduce=recursive_doubling"},
	defaults: []rule{
		{when: sharedCores, ranks: fewFrom(3), bytes: upTo(8 << 10), use: "basic_linear"}, // It sends 2p messages in all.
		{when: sharedCores, ranks: fewFrom(3), bytes: upTo(512 << 10), use: "nonoverlapping"},
		{bytes: upTo(8 << 10), use: "recursive_doubling"},                   // It moves n log p, in log p rounds.
		{ranks: upTo(2), bytes: upTo(128 << 10), use: "recursive_doubling"}, // Halving would move as many bytes.
		// It moves 2n, in 2 log p rounds. Each segment costs a handshake, and bounds the scratch memory.
		{when: powerOfTwo, use: "rabenseifner", options: options{segment: 1 << 20}},
		{when: sharedCores, ranks: upTo(8), use: "nonoverlapping", options: options{segment: 2 << 20}},
		// It moves 2n, in 2p rounds. It spares the 2n that pairing up costs, once its blocks outweigh a round.
		{ranks: upTo(8), bytes: atLeast(64 << 10), use: "segmented_ring"},
		{ranks: upTo(64), bytes: atLeast(1 << 20), use: "segmented_ring"},
		{use: "rabenseifner", options: options{segment: 1 << 20}},
	},
}, []algorithm[func(c *call, dst, src []byte, k op.Kernel)]{
	{name: "basic_linear", run: func(c *call, dst, src []byte, k op.Kernel) {
		reduceThenBcast(c, c.flatTree(0), dst, src, k)
	}},
	{name: "nonoverlapping", run: func(c *call, dst, src []byte, k op.Kernel) {
		reduceThenBcast(c, c.binomialTree(0), dst, src, k)
	}},
	{name: "recursive_doubling", run: allreduceRecursiveDoubling},
	{name: "ring", run: allreduceRing, needs: commutative},
	{name: "segmented_ring", run: allreduceSegmentedRing, needs: commutative},
	{name: "rabenseifner", run: allreduceRabenseifner},
})

func reduceThenBcast(c *call, t tree, dst, src []byte, k op.Kernel) {
	reduceUp(c, t, dst, src, k, c.segment)
	bcastOver(c, t, raw(dst), c.segment)
}

// allreduceRecursiveDoubling swaps and combines whole buffers across each dimension of a cube. The two
// ranks of a swap put their operands in the same order, and so get the same bits.
func allreduceRecursiveDoubling(c *call, dst, src []byte, k op.Kernel) {
	q := c.cube(0)
	p := partial{c: c, kernel: k, value: src, out: dst}
	p.fold(&q)
	for bit := 1; q.inside && bit < q.size; bit *= 2 {
		p.exchangeAndCombine(p.whole(), p.whole(), q.across(bit))
	}
	c.unfold(&q, dst)
}

// allreduceRing reduces one block to each rank round the ring, then passes the blocks round again.
func allreduceRing(c *call, dst, src []byte, k op.Kernel) {
	bounds := c.divide(len(src), k.Unit())
	own := dst[bounds[c.Rank()]:bounds[c.Rank()+1]]
	reduceScatterRing(c, own, src, bounds, k)
	allgatherRing(c, blocks{whole: raw(dst), bounds: bounds}, raw(own))
}

// allreduceSegmentedRing runs the ring in phases, each on a part of the buffer with a segment for every rank.
func allreduceSegmentedRing(c *call, dst, src []byte, k op.Kernel) {
	phases := stream.Segments(len(src), c.segmentOrDefault()*c.Size(), k.Unit())
	for i := range phases.Count {
		allreduceRing(c, phases.At(i).Of(dst), phases.At(i).Of(src), k)
	}
}

// allreduceRabenseifner reduces and scatters by recursive halving, then allgathers by recursive
// doubling. Starting with the nearest ranks keeps the operands in order, so it takes any operation.
func allreduceRabenseifner(c *call, dst, src []byte, k op.Kernel) {
	q := c.cube(0)
	phases := stream.Segments(len(src), 2*c.segment, k.Unit())
	for i := range phases.Count {
		p := partial{c: c, kernel: k, value: phases.At(i).Of(src), out: phases.At(i).Of(dst)}
		p.fold(&q)
		if q.inside {
			halveThenDouble(&p, &q, 1, p.whole())
		}
		c.unfold(&q, p.out)
	}
}

// halveThenDouble reduces a span over the dimensions from bit up, and leaves it with all those ranks.
func halveThenDouble(p *partial, q *cube, bit int, s stream.Span) {
	if bit == q.size {
		return
	}
	keep, give := p.halve(q, bit, s)
	halveThenDouble(p, q, 2*bit, keep)
	p.c.Exchange(raw(give.Of(p.out)), q.across(bit), raw(keep.Of(p.out)), q.across(bit))
}
