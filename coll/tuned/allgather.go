package tuned

import (
	"math/bits"

	"github.com/starling-mpi/starling/datatype"
)

type allgatherAlgorithm = algorithm[func(c *call, dst blocks, src datatype.Buffer)]

// In every allgather but the linear one a rank receives each block once. They differ in rounds,
// messages and local copies.
var allgather = declare(algorithmSet{
	name: "allgather", id: 0,
	names: []string{"linear", "bruck", "recursive_doubling", "ring", "neighbor", "two_proc", "sparbit", "direct-messaging"},
	defaults: []rule{
		{use: "two_proc"},
		{ranks: upTo(4), use: "direct-messaging"},
		{when: sharedCores, ranks: upTo(8), bytes: upTo(64 << 10), use: "linear"},
		{bytes: upTo(512 << 10), use: "recursive_doubling"},
		{bytes: upTo(64 << 10), use: "bruck"}, // Its copy is cheap while it fits the cache.
		{ranks: upTo(16), use: "direct-messaging"},
		{bytes: upTo(512 << 10), use: "bruck"},
		{use: "neighbor"}, // From here on, few links carry large blocks.
		{use: "ring"},
	},
}, append([]allgatherAlgorithm{
	{name: "linear", run: allgatherLinear},
	{name: "recursive_doubling", run: allgatherRecursiveDoubling, needs: powerOfTwo},
}, blockwiseAllgathers...))

// The rules of Allgatherv measure the mean block.
var allgatherv = declare(algorithmSet{
	name: "allgatherv", id: 1,
	names: []string{"default=bruck", "bruck", "ring", "neighbor", "two_proc", "sparbit"},
	defaults: []rule{
		{use: "two_proc"},
		{ranks: upTo(4), use: "direct-messaging"},
		{bytes: upTo(4 << 10), use: "bruck"},
		{ranks: upTo(16), use: "direct-messaging"},
		{use: "sparbit"}, // Unlike a ring, it does not wait for the largest block in each of p rounds.
	},
}, blockwiseAllgathers)

// blockwiseAllgathers do not need the blocks to be of one size, or next to each other.
var blockwiseAllgathers = []allgatherAlgorithm{
	{name: "bruck", run: allgatherBruck},
	{name: "ring", run: allgatherRing},
	{name: "neighbor", run: allgatherNeighbor, needs: evenRanks},
	{name: "two_proc", run: allgatherDirect, needs: twoRanks},
	{name: "sparbit", run: allgatherSparbit},
	{name: "direct-messaging", run: allgatherDirect},
}

// allgatherLinear gathers at rank 0 and broadcasts.
func allgatherLinear(c *call, dst blocks, src datatype.Buffer) {
	gatherLinear(c, dst, src, 0)
	bcastWhole(c, c.binomialTree(0), dst.whole)
}

// allgatherDirect sends this rank's block to every other, in one round.
func allgatherDirect(c *call, dst blocks, src datatype.Buffer) {
	for step := 1; step < c.Size(); step++ {
		c.Irecv(dst.at(c.left(step)), c.left(step))
		c.Isend(src, c.right(step))
	}
	c.Start()
	c.Copy(dst.at(c.Rank()), src)
	c.WaitAll()
}

// allgatherRecursiveDoubling swaps all that a rank has with the rank across each bit: log p rounds.
func allgatherRecursiveDoubling(c *call, dst blocks, src datatype.Buffer) {
	c.Copy(dst.at(c.Rank()), src)
	for bit := 1; bit < c.Size(); bit *= 2 {
		peer := c.Rank() ^ bit
		c.Exchange(dst.run(peer&-bit, bit), peer, dst.run(c.Rank()&-bit, bit), peer)
	}
}

// allgatherBruck takes log p rounds on any number of ranks. It collects the packed blocks in scratch
// memory, rotated to start with this rank's, and doubles their number with those of the rank d places
// right. On 5 ranks, rank 3 holds 3, then 3 4, then 3 4 0 1, then 3 4 0 1 2.
//
// Only the last step, which unpacks each block into its place, knows dst's layout.
func allgatherBruck(c *call, dst blocks, src datatype.Buffer) {
	rotated := c.Scratch(dst.size(0, c.Size()))
	held := src.Size()
	c.Copy(raw(rotated[:held]), src)
	for d := 1; d < c.Size(); d *= 2 {
		count := min(d, c.Size()-d)
		in, out := dst.size(c.right(d), count), dst.size(c.Rank(), count)
		c.Exchange(raw(rotated[held:held+in]), c.right(d), raw(rotated[:out]), c.left(d))
		held += in
	}

	c.Copy(dst.at(c.Rank()), src)
	rotated = rotated[src.Size():]
	for step := 1; step < c.Size(); step++ {
		block := dst.at(c.right(step))
		c.Copy(block, raw(rotated[:block.Size()]))
		rotated = rotated[block.Size():]
	}
}

// allgatherRing passes to the right the block that last came from the left: p-1 rounds.
func allgatherRing(c *call, dst blocks, src datatype.Buffer) {
	c.Copy(dst.at(c.Rank()), src)
	for step := range c.Size() - 1 {
		c.Exchange(dst.at(c.left(step+1)), c.left(1), dst.at(c.left(step)), c.right(1))
	}
}

// allgatherNeighbor is Chen's neighbour exchange: p/2 rounds. Ranks 2i and 2i+1 first swap their
// blocks. Then each turns to its other neighbour and back again, passing on the pair that came last.
func allgatherNeighbor(c *call, dst blocks, src datatype.Buffer) {
	c.Copy(dst.at(c.Rank()), src)
	c.Exchange(dst.at(c.Rank()^1), c.Rank()^1, src, c.Rank()^1)

	own := c.Rank() &^ 1
	last, side := own, 2*(c.Rank()&1)-1
	for step := 1; step < c.Size()/2; step++ {
		peer := c.wrap(c.Rank() + side)
		next := c.wrap(own + side*2*((step+1)/2))
		for i := range 2 {
			c.Irecv(dst.at(next+i), peer)
			c.Isend(dst.at(last+i), peer)
		}
		c.WaitAll()
		last, side = next, -side
	}
}

// allgatherSparbit sends every block down a binomial tree of its own, all at once: log p rounds, and no
// copy. The distance halves as the data doubles, so most bytes go to near ranks. Before the round at
// distance d, a rank holds the blocks of the ranks 0, 2d, 4d ... places to its left.
func allgatherSparbit(c *call, dst blocks, src datatype.Buffer) {
	c.Copy(dst.at(c.Rank()), src)
	for d := 1 << (bits.Len(uint(c.Size()-1)) - 1); d > 0; d /= 2 {
		for back := 0; back+d < c.Size(); back += 2 * d {
			c.Irecv(dst.at(c.left(back+d)), c.left(d))
			c.Isend(dst.at(c.left(back)), c.right(d))
		}
		c.WaitAll()
	}
}
