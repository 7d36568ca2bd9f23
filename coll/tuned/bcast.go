package tuned

import (
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/coll/internal/stream"
	"github.com/starling-mpi/starling/datatype"
)

var bcast = declare(algorithmSet{
	name: "bcast", id: 7, segmented: true, branching: true,
	names: []string{"basic_linear", "chain", "pipeline", "split_binary_tree=binary_tree", "binary_tree",
		"binomial", "knomial", "scatter_allgather", "scatter_allgather_ring"},
	defaults: []rule{
		{ranks: upTo(2), use: "basic_linear"},
		{bytes: upTo(4 << 10), use: "knomial"}, // A send costs less than a hop.
		{when: sharedCores, ranks: upTo(4), use: "knomial"},
		{when: sharedCores, ranks: upTo(8), use: "binomial"},
		{bytes: upTo(256 << 10), use: "binomial"}, // It moves n log p.
		{ranks: upTo(4), bytes: upTo(8 << 20), use: "binomial"},
		{bytes: upTo(8 << 20), use: "scatter_allgather"}, // It moves 2n, in 2 log p rounds.
		{ranks: upTo(64), use: "pipeline"},               // It moves n, and p segments to fill the chain.
		{use: "scatter_allgather"},
	},
}, []algorithm[func(c *call, buf datatype.Buffer, root int)]{
	{name: "basic_linear", run: func(c *call, buf datatype.Buffer, root int) {
		bcastWhole(c, c.flatTree(root), buf)
	}},
	{name: "chain", run: func(c *call, buf datatype.Buffer, root int) {
		bcastOver(c, c.tree(chains, c.chainCount(), root), buf, c.segmentOrDefault())
	}},
	{name: "pipeline", run: func(c *call, buf datatype.Buffer, root int) {
		bcastOver(c, c.tree(chains, 1, root), buf, c.segmentOrDefault())
	}},
	{name: "binary_tree", run: func(c *call, buf datatype.Buffer, root int) {
		bcastOver(c, c.tree(binary, 2, root), buf, c.segmentOrDefault())
	}},
	{name: "binomial", run: func(c *call, buf datatype.Buffer, root int) {
		bcastOver(c, c.binomialTree(root), buf, c.segment)
	}},
	{name: "knomial", run: func(c *call, buf datatype.Buffer, root int) {
		bcastOver(c, c.tree(knomial, c.radix(), root), buf, c.segment)
	}},
	{name: "scatter_allgather", run: func(c *call, buf datatype.Buffer, root int) {
		bcastInParts(c, buf, root, allgatherPartsByDoubling)
	}},
	{name: "scatter_allgather_ring", run: func(c *call, buf datatype.Buffer, root int) {
		bcastInParts(c, buf, root, allgatherPartsByRing)
	}},
})

// bcastWhole passes buf down a tree as one message, to the deepest subtree first.
func bcastWhole(c *call, t tree, buf datatype.Buffer) {
	if t.parent != none {
		c.Recv(buf, t.parent)
	}
	for _, child := range slices.Backward(t.children) {
		c.Isend(buf, child)
	}
	c.WaitAll()
}

// bcastOver passes buf down a tree in segments, forwarding each while the next arrives.
func bcastOver(c *call, t tree, buf datatype.Buffer, segment int) {
	parts := stream.Segments(buf.Size(), segment, 1)
	if parts.Count == 1 {
		bcastWhole(c, t, buf)
		return
	}
	data := streamOf(c, buf, t.parent == none)
	var arrival coll.Transfer
	if t.parent != none {
		arrival = c.Irecv(raw(parts.At(0).Of(data)), t.parent)
	}
	for i := range parts.Count {
		if t.parent == none {
			c.WaitAll()
		} else {
			due := arrival
			if i+1 < parts.Count {
				arrival = c.Irecv(raw(parts.At(i+1).Of(data)), t.parent)
			}
			c.Wait(due)
		}
		for _, child := range slices.Backward(t.children) {
			c.Isend(raw(parts.At(i).Of(data)), child)
		}
	}
	c.WaitAll()
	if t.parent != none {
		c.Copy(buf, raw(data))
	}
}

// streamOf returns the packed stream of buf on the root, and room for it elsewhere.
func streamOf(c *call, buf datatype.Buffer, isRoot bool) []byte {
	if isRoot {
		return c.Packed(buf)
	}
	return c.Staging(buf)
}

// bcastInParts is van de Geijn's broadcast: scatter the stream down a binomial tree, and allgather
// the parts. No rank sends more than 2n. Part i goes to the rank i places right of the root.
func bcastInParts(c *call, buf datatype.Buffer, root int, allgatherParts func(c *call, parts blocks, root int)) {
	data := streamOf(c, buf, c.Rank() == root)
	parts := blocks{whole: raw(data), bounds: c.divide(len(data), 1)}
	t := c.binomialTree(root)
	if t.parent != none {
		c.Recv(parts.run(c.left(root), c.binomialSubtree(c.Rank(), root)), t.parent)
	}
	for _, child := range slices.Backward(t.children) {
		c.Isend(parts.run(c.wrap(child-root), c.binomialSubtree(child, root)), child)
	}
	c.WaitAll()
	allgatherParts(c, parts, root)
	if t.parent != none {
		c.Copy(buf, raw(data))
	}
}

// allgatherPartsByDoubling doubles the run of parts that each rank holds, in log p rounds. The root is sent
// nothing, as its buffer must not be written.
func allgatherPartsByDoubling(c *call, parts blocks, root int) {
	own := c.left(root)
	for d := 1; d < c.Size(); d *= 2 {
		count := min(d, c.Size()-d)
		if own != 0 {
			head, tail := parts.around(c.wrap(own+d), count, c.Size())
			c.Irecv(head, c.right(d))
			c.Irecv(tail, c.right(d))
		}
		if c.left(d) != root {
			head, tail := parts.around(own, count, c.Size())
			c.Isend(head, c.left(d))
			c.Isend(tail, c.left(d))
		}
		c.WaitAll()
	}
}

// allgatherPartsByRing passes each part round the ring, as far as the root: p-1 rounds between neighbours.
func allgatherPartsByRing(c *call, parts blocks, root int) {
	own := c.left(root)
	for step := range c.Size() - 1 {
		if own != 0 {
			c.Irecv(parts.at(c.wrap(own-step-1)), c.left(1))
		}
		if c.right(1) != root {
			c.Isend(parts.at(c.wrap(own-step)), c.right(1))
		}
		c.WaitAll()
	}
}
