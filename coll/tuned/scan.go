package tuned

import "github.com/starling-mpi/starling/op"

type scanAlgorithm = algorithm[func(c *call, dst, src []byte, k op.Kernel)]

var scan = declare(algorithmSet{
	name: "scan", id: 14,
	names:    []string{"linear", "recursive_doubling"},
	defaults: scanDefaults,
}, []scanAlgorithm{
	{name: "linear", run: scanLinear},
	{name: "recursive_doubling", run: scanRecursiveDoubling},
})

var exscan = declare(algorithmSet{
	name: "exscan", id: 8,
	names:    []string{"linear", "recursive_doubling"},
	defaults: scanDefaults,
}, []scanAlgorithm{
	{name: "linear", run: exscanLinear},
	{name: "recursive_doubling", run: exscanRecursiveDoubling},
})

var scanDefaults = []rule{
	{ranks: upTo(3), use: "linear"}, // It has as few rounds, and fewer messages.
	{use: "recursive_doubling"},
}

// scanLinear passes the running result from each rank to the next: p-1 rounds.
func scanLinear(c *call, dst, src []byte, k op.Kernel) {
	p := partial{c: c, kernel: k, value: src, out: dst}
	if c.Rank() > 0 {
		p.recvAndCombine(p.whole(), c.Rank()-1)
	}
	if c.Rank()+1 < c.Size() {
		c.Send(raw(p.value), c.Rank()+1)
	}
	c.Copy(raw(dst), raw(p.value))
}

// scanRecursiveDoubling takes log p rounds. After the one at distance d, a rank has combined the 2d
// ranks up to itself.
func scanRecursiveDoubling(c *call, dst, src []byte, k op.Kernel) {
	p := partial{c: c, kernel: k, value: src, out: dst}
	for d := 1; d < c.Size(); d *= 2 {
		if c.Rank()+d < c.Size() {
			c.Isend(raw(p.value), c.Rank()+d)
		}
		if c.Rank() >= d {
			p.recvAndCombine(p.whole(), c.Rank()-d)
		}
	}
	c.WaitAll()
	c.Copy(raw(dst), raw(p.value))
}

func exscanLinear(c *call, dst, src []byte, k op.Kernel) {
	switch c.Rank() {
	case 0:
		c.Send(raw(src), 1)
	case c.Size() - 1:
		c.Recv(raw(dst), c.Rank()-1)
	default:
		if same(dst, src) {
			src = c.Clone(raw(src))
		}
		c.Recv(raw(dst), c.Rank()-1)
		inclusive := c.Scratch(len(src))
		c.combine(k, inclusive, dst, src)
		c.Send(raw(inclusive), c.Rank()+1)
	}
}

// exscanRecursiveDoubling is the inclusive scan, in which a rank also combines just what it receives.
func exscanRecursiveDoubling(c *call, dst, src []byte, k op.Kernel) {
	inclusive, lower := c.Clone(raw(src)), c.Scratch(len(src))
	for d := 1; d < c.Size(); d *= 2 {
		if c.Rank()+d < c.Size() {
			c.Isend(raw(inclusive), c.Rank()+d)
		}
		if c.Rank() < d {
			continue
		}
		if d == 1 {
			c.Recv(raw(dst), c.Rank()-d)
			c.combine(k, inclusive, dst, inclusive)
		} else {
			c.Recv(raw(lower), c.Rank()-d)
			c.combine(k, dst, lower, dst)
			c.combine(k, inclusive, lower, inclusive)
		}
	}
	c.WaitAll()
}
