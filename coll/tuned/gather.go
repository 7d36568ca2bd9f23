package tuned

import "github.com/starling-mpi/starling/datatype"

var gather = declare(algorithmSet{
	name: "gather", id: 9,
	names:    []string{"basic_linear", "binomial", "linear_sync=basic_linear"},
	defaults: rootedDefaults,
}, []algorithm[func(c *call, dst blocks, src datatype.Buffer, root int)]{
	{name: "basic_linear", run: gatherLinear},
	{name: "binomial", run: gatherBinomial},
})

// rootedDefaults serves Gather and Scatter. The root moves all the bytes either way, so a tree only
// pays while they cost less than its p messages: up to about 1 KiB a block.
var rootedDefaults = []rule{
	{ranks: upTo(8), use: "basic_linear"},
	{bytes: upTo(16 << 10), use: "binomial"},
	{ranks: atLeast(64), bytes: upTo(128 << 10), use: "binomial"},
	{ranks: atLeast(512), bytes: upTo(1 << 20), use: "binomial"},
	{use: "basic_linear"},
}

// gatherLinear sends each block straight to its place.
func gatherLinear(c *call, dst blocks, src datatype.Buffer, root int) {
	if c.Rank() != root {
		c.Send(src, root)
		return
	}
	for step := 1; step < c.Size(); step++ {
		c.Irecv(dst.at(c.right(step)), c.right(step))
	}
	c.Start()
	c.Copy(dst.at(root), src)
	c.WaitAll()
}

// gatherBinomial has each rank collect the blocks of its subtree, and send them up as one message.
func gatherBinomial(c *call, dst blocks, src datatype.Buffer, root int) {
	t := c.binomialTree(root)
	switch {
	case t.parent == none:
		gatherSubtrees(c, t, dst, src)
	case len(t.children) == 0:
		c.Send(src, t.parent)
	default:
		subtree := c.scratchBlocks(c.binomialSubtree(c.Rank(), root), src.Size())
		for _, child := range t.children {
			c.Irecv(subtree.run(c.wrap(child-c.Rank()), c.binomialSubtree(child, root)), child)
		}
		c.Copy(subtree.at(0), src)
		c.WaitAll()
		c.Send(subtree.whole, t.parent)
	}
}

// gatherSubtrees is the root's part. Blocks land in place, but for the one subtree that may wrap past
// the last rank.
func gatherSubtrees(c *call, t tree, dst blocks, src datatype.Buffer) {
	var wrapped []byte
	var wrappedHead, wrappedTail datatype.Buffer
	for _, child := range t.children {
		head, tail := dst.around(child, c.binomialSubtree(child, c.Rank()), c.Size())
		if tail.Size() > 0 {
			wrapped, wrappedHead, wrappedTail = c.Scratch(head.Size()+tail.Size()), head, tail
			head = raw(wrapped)
		}
		c.Irecv(head, child)
	}
	c.Copy(dst.at(c.Rank()), src)
	c.WaitAll()
	c.Copy(wrappedHead, raw(wrapped[:wrappedHead.Size()]))
	c.Copy(wrappedTail, raw(wrapped[wrappedHead.Size():]))
}
