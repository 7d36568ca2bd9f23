package main

import "github.com/starling-mpi/starling/mpi"

// A collective is one that tuned has a choice of algorithms for.
type collective struct {
	name    string // Rules files use it.
	call    func(c *mpi.Comm, dst, src *blocks) error
	perRank bool // Its buffers have a block for each rank, and not just one.
	empty   bool // It has no buffers.
	tested  tested
	// loose says that ranks can leave a call before others have entered it. Calls in a row would then
	// overlap, and a chain would seem as quick as one of its links.
	loose bool
}

// tested is what a collective's rules take for its bytes.
type tested int

const (
	wholeBuffer tested = iota
	oneBlock
	noBytes // The rules see no length, so one algorithm must serve all sizes.
)

// blocks is a buffer, and its equal parts.
type blocks struct {
	whole mpi.Buffer
	parts []mpi.Buffer
}

func divide(memory []float64, count, each int) *blocks {
	b := &blocks{whole: mpi.Slice(memory[:count*each])}
	for i := range count {
		b.parts = append(b.parts, mpi.Slice(memory[i*each:][:each]))
	}
	return b
}

var collectives = []*collective{
	{name: "allgather", perRank: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Allgather(dst.whole, src.parts[0]) }},
	{name: "allgatherv", perRank: true, tested: oneBlock,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Allgatherv(dst.parts, src.parts[0]) }},
	{name: "allreduce",
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Allreduce(dst.whole, src.whole, mpi.Sum) }},
	{name: "alltoall", perRank: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Alltoall(dst.whole, src.whole) }},
	{name: "alltoallv", perRank: true, tested: noBytes,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Alltoallv(dst.parts, src.parts) }},
	{name: "barrier", tested: noBytes, empty: true,
		call: func(c *mpi.Comm, _, _ *blocks) error { return c.Barrier() }},
	{name: "bcast", loose: true,
		call: func(c *mpi.Comm, dst, _ *blocks) error { return c.Bcast(dst.whole, 0) }},
	{name: "exscan", tested: noBytes, loose: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Exscan(dst.whole, src.whole, mpi.Sum) }},
	{name: "gather", perRank: true, loose: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Gather(dst.whole, src.parts[0], 0) }},
	{name: "reduce", loose: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Reduce(dst.whole, src.whole, mpi.Sum, 0) }},
	{name: "reduce_scatter", perRank: true,
		call: func(c *mpi.Comm, dst, src *blocks) error {
			return c.ReduceScatter(dst.parts[0], src.whole, nil, mpi.Sum)
		}},
	{name: "scan", tested: noBytes, loose: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Scan(dst.whole, src.whole, mpi.Sum) }},
	{name: "scatter", perRank: true, loose: true,
		call: func(c *mpi.Comm, dst, src *blocks) error { return c.Scatter(dst.parts[0], src.whole, 0) }},
}

// blockCount returns how many blocks the larger buffer has.
func (c *collective) blockCount(ranks int) int {
	if c.perRank {
		return ranks
	}
	return 1
}

// sizeStep is the factor from one measured size to the next.
const sizeStep = 4

// blockSizes returns the bytes of the blocks to measure, of which there is at least one.
func (c *collective) blockSizes(ranks, largest int) []int {
	if c.empty {
		return []int{0}
	}
	sizes := []int{8}
	for n := 8 * sizeStep; n*c.blockCount(ranks) <= largest; n *= sizeStep {
		sizes = append(sizes, n)
	}
	return sizes
}

// bytes returns the size of a call as its rules see it, if they do.
func (c *collective) bytes(ranks, block int) int {
	if c.tested == oneBlock {
		return block
	}
	return block * c.blockCount(ranks)
}
