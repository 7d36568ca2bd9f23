package tuned

import (
	"cmp"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

type alltoallAlgorithm = algorithm[func(c *call, dst, src blocks)]

var alltoall = declare(algorithmSet{
	name: "alltoall", id: 3, batched: true,
	names: []string{"linear", "pairwise", "modified_bruck", "linear_sync", "two_proc=pairwise"},
	defaults: []rule{
		{when: sharedCores, ranks: fewFrom(5), bytes: upTo(16 << 10), use: "modified_bruck"},
		// Bruck sends log p messages for p, and (log p)/2 times the bytes: good up to about 256 B a block.
		{ranks: atLeast(12), bytes: upTo(4 << 10), use: "modified_bruck"},
		{ranks: atLeast(64), bytes: upTo(32 << 10), use: "modified_bruck"},
		{ranks: atLeast(512), bytes: upTo(256 << 10), use: "modified_bruck"},
		{ranks: upTo(32), bytes: upTo(8 << 20), use: "linear"},
		{bytes: upTo(32 << 20), use: "linear_sync"},
		{use: "pairwise"}, // One large transfer fills a link.
	},
}, []alltoallAlgorithm{
	{name: "linear", run: alltoallLinear},
	{name: "pairwise", run: alltoallPairwise},
	{name: "linear_sync", run: alltoallLinearSync},
	{name: "modified_bruck", run: alltoallBruck},
})

var alltoallv = declare(algorithmSet{
	name: "alltoallv", id: 4,
	names: []string{"basic_linear", "pairwise"},
	defaults: []rule{
		{ranks: upTo(64), use: "basic_linear"},
		{use: "linear_sync", options: options{requests: 32}},
	},
}, []alltoallAlgorithm{
	{name: "basic_linear", run: alltoallLinear},
	{name: "pairwise", run: alltoallPairwise},
	{name: "linear_sync", run: alltoallLinearSync},
})

func alltoallLinear(c *call, dst, src blocks)   { swapBlocks(c, dst, src, c.Size()) }
func alltoallPairwise(c *call, dst, src blocks) { swapBlocks(c, dst, src, 1) }

func alltoallLinearSync(c *call, dst, src blocks) {
	swapBlocks(c, dst, src, cmp.Or(c.requests, defaultRequests))
}

// swapBlocks swaps a block with each other rank, keeping up to batch swaps open.
//
// At each step two ranks are each other's partner. So a rank may wait after any step without deadlock,
// and one that is in place does so after each, to get by with one spare block.
func swapBlocks(c *call, dst, src blocks, batch int) {
	open := 0
	for step := range c.Size() {
		peer := c.partner(step)
		if peer == c.Rank() {
			continue
		}
		in, out := dst.at(peer), src.at(peer)
		if open++; out.Size() > 0 && datatype.Same(in, out) {
			out, open = raw(c.spare(out.Size())), batch
			c.Copy(out, in)
		}
		c.Irecv(in, peer)
		c.Isend(out, peer)
		if open >= batch {
			c.WaitAll()
			open = 0
		}
	}
	c.Start()
	c.Copy(dst.at(c.Rank()), src.at(c.Rank()))
	c.WaitAll()
}

// partner pairs each rank with every rank once, itself included, as step goes from 0 to Size-1.
func (c *call) partner(step int) int {
	if met(c.Size())&powerOfTwo != 0 {
		return c.Rank() ^ step // No rank is idle in any step.
	}
	return c.wrap(step - c.Rank())
}

// alltoallBruck takes log p rounds. Slot i of the scratch memory holds a block that must travel i
// places right in all, and it makes the hop of length d if i has that bit.
func alltoallBruck(c *call, dst, src blocks) {
	size := src.size(0, 1)
	slots, in, out := c.Scratch(c.Size()*size), c.Scratch(c.Size()/2*size), c.Scratch(c.Size()/2*size)
	slot := func(i int) []byte { return slots[i*size : (i+1)*size] }
	for i := range c.Size() {
		c.Copy(raw(slot(i)), src.at(c.right(i)))
	}
	for d := 1; d < c.Size(); d *= 2 {
		n := 0
		for i := d; i < c.Size(); i = (i + 1) | d {
			cpu.CopyPreemptible(out[n:], slot(i))
			n += size
		}
		c.Exchange(raw(in[:n]), c.left(d), raw(out[:n]), c.right(d))
		n = 0
		for i := d; i < c.Size(); i = (i + 1) | d {
			cpu.CopyPreemptible(slot(i), in[n:])
			n += size
		}
	}
	for i := range c.Size() {
		c.Copy(dst.at(c.left(i)), raw(slot(i)))
	}
}
