package tuned

var barrier = declare(algorithmSet{
	name: "barrier", id: 6,
	names: []string{"linear", "double_ring=tree", "recursive_doubling", "bruck", "two_proc=recursive_doubling", "tree"},
	defaults: []rule{
		{when: sharedCores, ranks: fewFrom(5), use: "linear"},
		{when: powerOfTwo, use: "recursive_doubling"}, // It has as few rounds as bruck, with half the peers.
		{use: "bruck"},
	},
}, []algorithm[func(*call)]{
	{name: "linear", run: func(c *call) { barrierOver(c, c.flatTree(0)) }},
	{name: "tree", run: func(c *call) { barrierOver(c, c.binomialTree(0)) }},
	{name: "recursive_doubling", run: barrierRecursiveDoubling},
	{name: "bruck", run: barrierBruck},
})

// barrierOver reports up a tree, and releases down it.
func barrierOver(c *call, t tree) {
	for _, child := range t.children {
		c.Irecv(nothing, child)
	}
	c.WaitAll()
	if t.parent != none {
		c.Send(nothing, t.parent)
	}
	bcastWhole(c, t, nothing)
}

// barrierRecursiveDoubling signals across each dimension of a cube: log p rounds.
func barrierRecursiveDoubling(c *call) {
	q := c.cube(0)
	if q.inside {
		if q.pairedRank != none {
			c.Recv(nothing, q.pairedRank)
		}
		for bit := 1; bit < q.size; bit *= 2 {
			c.Exchange(nothing, q.across(bit), nothing, q.across(bit))
		}
	} else {
		c.Isend(nothing, q.pairedRank)
	}
	c.unfold(&q, nil)
}

// barrierBruck is the dissemination barrier. After the round at distance d, a rank has heard from the
// 2d ranks up to itself: log p rounds, rounded up.
func barrierBruck(c *call) {
	for d := 1; d < c.Size(); d *= 2 {
		c.Exchange(nothing, c.left(d), nothing, c.right(d))
	}
}
