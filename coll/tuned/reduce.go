package tuned

import (
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/op"
)

var reduce = declare(algorithmSet{
	name: "reduce", id: 11, segmented: true, branching: true,
	names: []string{"linear", "chain", "pipeline", "binary", "binomial", "in-order_binary=binary", "rabenseifner", "knomial"},
	defaults: []rule{
		{bytes: upTo(4 << 10), use: "knomial"},
		{bytes: upTo(128 << 10), use: "binomial"}, // It moves n log p.
		{ranks: upTo(3), use: "pipeline"},
		{when: sharedCores, ranks: upTo(8), use: "binomial", options: options{segment: 2 << 20}},
		{bytes: upTo(8 << 20), use: "rabenseifner"}, // It moves 2n, in 2 log p rounds.
		{ranks: upTo(64), use: "pipeline"},          // It moves n, and p segments to fill the chain.
		{use: "binary"},                             // It moves 2n, with little scratch memory.
	},
}, []algorithm[func(c *call, dst, src []byte, k op.Kernel, root int)]{
	{name: "linear", run: func(c *call, dst, src []byte, k op.Kernel, root int) {
		reduceOver(c, c.flatTree(treeRoot(k, root)), dst, src, k, root, c.segment)
	}},
	{name: "chain", run: func(c *call, dst, src []byte, k op.Kernel, root int) {
		reduceOver(c, c.tree(chains, c.chainCount(), treeRoot(k, root)), dst, src, k, root, c.segmentOrDefault())
	}},
	{name: "pipeline", run: func(c *call, dst, src []byte, k op.Kernel, root int) {
		reduceOver(c, c.tree(chains, 1, treeRoot(k, root)), dst, src, k, root, c.segmentOrDefault())
	}},
	{name: "binary", run: func(c *call, dst, src []byte, k op.Kernel, root int) {
		reduceOver(c, c.tree(binary, 2, treeRoot(k, root)), dst, src, k, root, c.segmentOrDefault())
	}},
	{name: "binomial", run: reduceBinomial},
	{name: "knomial", run: func(c *call, dst, src []byte, k op.Kernel, root int) {
		reduceOver(c, c.tree(knomial, c.radix(), treeRoot(k, root)), dst, src, k, root, c.segment)
	}},
	{name: "rabenseifner", run: reduceRabenseifner},
})

// treeRoot returns where to root the tree of a reduction. Only a tree rooted at 0 keeps the ranks in order.
func treeRoot(k op.Kernel, root int) int {
	if k.Commutative() {
		return root
	}
	return 0
}

func reduceBinomial(c *call, dst, src []byte, k op.Kernel, root int) {
	reduceOver(c, c.binomialTree(treeRoot(k, root)), dst, src, k, root, c.segment)
}

// reduceOver combines up a tree, segment by segment. If the tree's top is not the root, it hands the
// result on at the end.
func reduceOver(c *call, t tree, dst, src []byte, k op.Kernel, root, segment int) {
	switch {
	case t.parent != none:
		reduceUp(c, t, nil, src, k, segment)
		if c.Rank() == root {
			c.Recv(raw(dst), treeRoot(k, root))
		}
	case c.Rank() == root:
		reduceUp(c, t, dst, src, k, segment)
	default:
		result := c.Scratch(len(src))
		reduceUp(c, t, result, src, k, segment)
		c.Send(raw(result), root)
	}
}

// reduceUp leaves the result in the dst of the tree's top. Below it, a rank sends one segment while it
// combines the next.
func reduceUp(c *call, t tree, dst, src []byte, k op.Kernel, segment int) {
	parts := stream.Segments(len(src), segment, k.Unit())
	var sendBufs []byte
	if t.parent != none && len(t.children) > 0 {
		sendBufs = c.Scratch(min(parts.Count, 2) * parts.Each)
	}
	for i := range parts.Count {
		p := partial{c: c, kernel: k, value: parts.At(i).Of(src)}
		switch {
		case t.parent == none:
			p.out = parts.At(i).Of(dst)
		case len(t.children) > 0:
			p.out = sendBufs[i%2*parts.Each:][:len(p.value)]
		default:
			c.WaitAll()
		}
		for _, child := range t.children {
			p.recvAndCombine(p.whole(), child)
		}
		if t.parent != none {
			c.Isend(raw(p.value), t.parent)
		}
	}
	c.WaitAll()
}

// reduceRabenseifner reduces and scatters by recursive halving, then gathers up a binomial tree. The
// root receives 2n and combines n, against n log p of each in a tree.
func reduceRabenseifner(c *call, dst, src []byte, k op.Kernel, root int) {
	q := c.cube(root)
	p := partial{c: c, kernel: k, value: src, out: dst}
	if q.inside && c.Rank() != root {
		p.out = c.Scratch(len(src))
	}
	p.fold(&q)
	if q.inside {
		halveThenGather(&p, &q, 1, p.whole())
	}
}

// halveThenGather reduces a span over the dimensions from bit up, and leaves it with the ranks that
// match the root in those.
func halveThenGather(p *partial, q *cube, bit int, s stream.Span) {
	if bit == q.size {
		return
	}
	keep, give := p.halve(q, bit, s)
	halveThenGather(p, q, 2*bit, keep)
	switch apart := q.vrank ^ q.vrankOf(q.root); {
	case apart < bit:
		p.c.Recv(raw(give.Of(p.out)), q.across(bit))
	case apart < 2*bit:
		p.c.Send(raw(keep.Of(p.out)), q.across(bit))
	}
}
