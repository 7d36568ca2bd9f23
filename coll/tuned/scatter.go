package tuned

import (
	"slices"

	"github.com/starling-mpi/starling/datatype"
)

var scatter = declare(algorithmSet{
	name: "scatter", id: 15,
	names:    []string{"basic_linear", "binomial", "linear_nb=basic_linear"},
	defaults: rootedDefaults,
}, []algorithm[func(c *call, dst datatype.Buffer, src blocks, root int)]{
	{name: "basic_linear", run: scatterLinear},
	{name: "binomial", run: scatterBinomial},
})

// scatterLinear sends each block straight to its rank.
func scatterLinear(c *call, dst datatype.Buffer, src blocks, root int) {
	if c.Rank() != root {
		c.Recv(dst, root)
		return
	}
	for step := 1; step < c.Size(); step++ {
		c.Isend(src.at(c.right(step)), c.right(step))
	}
	c.Start()
	c.Copy(dst, src.at(root))
	c.WaitAll()
}

// scatterBinomial hands each rank the blocks of its subtree as one message, to split further.
func scatterBinomial(c *call, dst datatype.Buffer, src blocks, root int) {
	t := c.binomialTree(root)
	switch {
	case t.parent == none:
		for _, child := range slices.Backward(t.children) {
			head, tail := src.around(child, c.binomialSubtree(child, root), c.Size())
			c.Isend(join(c, head, tail), child)
		}
		c.Start()
		c.Copy(dst, src.at(root))
	case len(t.children) == 0:
		c.Irecv(dst, t.parent)
	default:
		subtree := c.scratchBlocks(c.binomialSubtree(c.Rank(), root), dst.Size())
		c.Recv(subtree.whole, t.parent)
		for _, child := range slices.Backward(t.children) {
			c.Isend(subtree.run(c.wrap(child-c.Rank()), c.binomialSubtree(child, root)), child)
		}
		c.Start()
		c.Copy(dst, subtree.at(0))
	}
	c.WaitAll()
}

// join returns head and tail as one Buffer.
func join(c *call, head, tail datatype.Buffer) datatype.Buffer {
	if tail.Size() == 0 {
		return head
	}
	joined := c.Scratch(head.Size() + tail.Size())
	c.Copy(raw(joined[:head.Size()]), head)
	c.Copy(raw(joined[head.Size():]), tail)
	return raw(joined)
}
