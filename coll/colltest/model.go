package colltest

import (
	"errors"

	"github.com/starling-mpi/starling/mpi"
)

// A collective sets up a trial's buffers, says what they should hold afterwards, and makes the call.
type collective struct {
	name    string // The parameters of coll/tuned use this name.
	onGraph bool
	run     func(*trial) error
}

var collectives = []collective{
	{name: "barrier", run: tryBarrier},
	{name: "bcast", run: tryBcast},
	{name: "gather", run: tryGather},
	{name: "gatherv", run: tryGatherv},
	{name: "scatter", run: tryScatter},
	{name: "scatterv", run: tryScatterv},
	{name: "allgather", run: tryAllgather},
	{name: "allgatherv", run: tryAllgatherv},
	{name: "alltoall", run: tryAlltoall},
	{name: "alltoallv", run: tryAlltoallv},
	{name: "reduce", run: tryReduce},
	{name: "allreduce", run: tryAllreduce},
	{name: "reduce_scatter", run: tryReduceScatter},
	{name: "reduce_scatter_block", run: tryReduceScatterBlock},
	{name: "scan", run: tryScan},
	{name: "exscan", run: tryExscan},
	{name: "neighbor_allgather", run: tryNeighborAllgather, onGraph: true},
	{name: "neighbor_alltoall", run: tryNeighborAlltoall, onGraph: true},
	{name: "neighbor_alltoallv", run: tryNeighborAlltoallv, onGraph: true},
}

// tryBarrier holds the root back until all others are about to enter. No rank may have left by then,
// and one that has says so with a second message.
func tryBarrier(t *trial) error {
	const entering, left = 1, 2
	var none mpi.Buffer
	barrier := func() error { return t.call(t.world.Barrier, t.world.Ibarrier) }
	if t.rank != t.root {
		return errors.Join(t.world.Send(none, t.root, entering), barrier(), t.world.Send(none, t.root, left))
	}
	collect := func(tag int) (err error) {
		for rank := range t.ranks {
			if rank != t.root && err == nil {
				_, err = t.world.Recv(none, rank, tag)
			}
		}
		return err
	}
	err := collect(entering)
	for i := 0; i < 3*t.ranks && err == nil; i++ {
		var early bool
		if _, early, err = t.world.Iprobe(mpi.AnySource, left); early {
			return errors.New("a rank has left the barrier before this one entered it")
		}
	}
	return errors.Join(err, barrier(), collect(left))
}

func tryBcast(t *trial) error {
	var buf mpi.Buffer
	if t.rank == t.root {
		buf = t.source(t.cells, t.data(t.root, 0))
	} else {
		buf = t.target(t.cells, t.data(t.root, 0))
	}
	return t.call(func() error { return t.world.Bcast(buf, t.root) }, func() mpi.Request { return t.world.Ibcast(buf, t.root) })
}

// gatherBuffers returns the Buffers of a gather, with a dst if this rank receives.
func gatherBuffers(t *trial, receives bool) (dst, src mpi.Buffer) {
	if !receives {
		return dst, t.source(t.cells, t.data(t.rank, 0))
	}
	all := t.region(t.ranks, t.cells)
	if t.inPlace {
		all.fill(t.rank, t.data(t.rank, 0))
		src = all.block(t.rank)
	} else {
		src = t.source(t.cells, t.data(t.rank, 0))
	}
	for rank := range t.ranks {
		all.expect(rank, t.data(rank, 0))
	}
	return all.buffer, src
}

func tryGather(t *trial) error {
	dst, src := gatherBuffers(t, t.rank == t.root)
	return t.call(func() error { return t.world.Gather(dst, src, t.root) }, func() mpi.Request { return t.world.Igather(dst, src, t.root) })
}

func tryAllgather(t *trial) error {
	dst, src := gatherBuffers(t, true)
	return t.call(func() error { return t.world.Allgather(dst, src) }, func() mpi.Request { return t.world.Iallgather(dst, src) })
}

func gathervBuffers(t *trial, receives bool) (dst []mpi.Buffer, src mpi.Buffer) {
	src = t.source(t.uneven(t.rank), t.data(t.rank, 0))
	for rank := 0; receives && rank < t.ranks; rank++ {
		if rank == t.rank && t.inPlace {
			dst = append(dst, src)
		} else {
			dst = append(dst, t.target(t.uneven(rank), t.data(rank, 0)))
		}
	}
	return dst, src
}

func tryGatherv(t *trial) error {
	dst, src := gathervBuffers(t, t.rank == t.root)
	return t.call(func() error { return t.world.Gatherv(dst, src, t.root) }, func() mpi.Request { return t.world.Igatherv(dst, src, t.root) })
}

func tryAllgatherv(t *trial) error {
	dst, src := gathervBuffers(t, true)
	return t.call(func() error { return t.world.Allgatherv(dst, src) }, func() mpi.Request { return t.world.Iallgatherv(dst, src) })
}

func tryScatter(t *trial) error {
	var dst, src mpi.Buffer
	if t.rank == t.root {
		all := t.region(t.ranks, t.cells)
		for rank := range t.ranks {
			all.fill(rank, t.data(t.root, rank))
		}
		dst, src = all.block(t.rank), all.buffer
	}
	if t.rank != t.root || !t.inPlace {
		dst = t.target(t.cells, t.data(t.root, t.rank))
	}
	return t.call(func() error { return t.world.Scatter(dst, src, t.root) }, func() mpi.Request { return t.world.Iscatter(dst, src, t.root) })
}

func tryScatterv(t *trial) error {
	var dst mpi.Buffer
	var src []mpi.Buffer
	for rank := 0; t.rank == t.root && rank < t.ranks; rank++ {
		src = append(src, t.source(t.uneven(rank), t.data(t.root, rank)))
	}
	if t.rank == t.root && t.inPlace {
		dst = src[t.rank]
	} else {
		dst = t.target(t.uneven(t.rank), t.data(t.root, t.rank))
	}
	return t.call(func() error { return t.world.Scatterv(dst, src, t.root) }, func() mpi.Request { return t.world.Iscatterv(dst, src, t.root) })
}

// pair returns the regions of a call whose buffers have one size. In place, they are one.
func pair(t *trial, blocks, cells int) (dst, src *region) {
	src = t.region(blocks, cells)
	if t.inPlace {
		return src, src
	}
	return t.region(blocks, cells), src
}

func tryAlltoall(t *trial) error {
	in, out := pair(t, t.ranks, t.cells)
	for rank := range t.ranks {
		out.fill(rank, t.data(t.rank, rank))
		in.expect(rank, t.data(rank, t.rank))
	}
	dst, src := in.buffer, out.buffer
	return t.call(func() error { return t.world.Alltoall(dst, src) }, func() mpi.Request { return t.world.Ialltoall(dst, src) })
}

func tryAlltoallv(t *trial) error {
	size := func(from, to int) int {
		if t.placement == apart {
			return t.uneven(from + 2*to)
		}
		return t.uneven(from + to) // In place, a block is replaced by one of its own size.
	}
	var dst, src []mpi.Buffer
	for rank := range t.ranks {
		out := t.region(1, size(t.rank, rank))
		in := out
		if !t.inPlace {
			in = t.region(1, size(rank, t.rank))
		}
		out.fill(0, t.data(t.rank, rank))
		in.expect(0, t.data(rank, t.rank))
		dst, src = append(dst, in.buffer), append(src, out.buffer)
	}
	return t.call(func() error { return t.world.Alltoallv(dst, src) }, func() mpi.Request { return t.world.Ialltoallv(dst, src) })
}

// reductionBuffers returns Buffers of which dst should get the reduction over the first few ranks, or
// be left alone if there are none.
func reductionBuffers(t *trial, ranks int) (dst, src mpi.Buffer) {
	in, out := pair(t, 1, t.cells)
	out.fill(0, t.data(t.rank, 0))
	if ranks > 0 {
		in.expect(0, t.reduced(ranks, 0))
	}
	return in.buffer, out.buffer
}

func tryReduce(t *trial) error {
	ranks, op := 0, t.operation.op
	if t.rank == t.root {
		ranks = t.ranks
	}
	dst, src := reductionBuffers(t, ranks)
	return t.call(func() error { return t.world.Reduce(dst, src, op, t.root) }, func() mpi.Request { return t.world.Ireduce(dst, src, op, t.root) })
}

func tryAllreduce(t *trial) error {
	dst, src := reductionBuffers(t, t.ranks)
	op := t.operation.op
	return t.call(func() error { return t.world.Allreduce(dst, src, op) }, func() mpi.Request { return t.world.Iallreduce(dst, src, op) })
}

func tryScan(t *trial) error {
	dst, src := reductionBuffers(t, t.rank+1)
	op := t.operation.op
	return t.call(func() error { return t.world.Scan(dst, src, op) }, func() mpi.Request { return t.world.Iscan(dst, src, op) })
}

func tryExscan(t *trial) error {
	dst, src := reductionBuffers(t, t.rank)
	op := t.operation.op
	return t.call(func() error { return t.world.Exscan(dst, src, op) }, func() mpi.Request { return t.world.Iexscan(dst, src, op) })
}

func tryReduceScatterBlock(t *trial) error {
	all := t.region(t.ranks, t.cells)
	for rank := range t.ranks {
		all.fill(rank, func(i int) cell { return datum(t.serial, t.rank, 0, rank*t.cells+i) })
	}
	result := t.reduced(t.ranks, t.rank*t.cells)
	if !t.inPlace {
		return reduceScatter(t, t.target(t.cells, result), all.buffer, nil)
	}
	all.expect(t.rank, result)
	return reduceScatter(t, all.block(t.rank), all.buffer, nil)
}

func tryReduceScatter(t *trial) error {
	counts, offset, total := make([]int, t.ranks), 0, 0
	for rank := range counts {
		if counts[rank] = t.uneven(rank); rank == t.rank {
			offset = total
		}
		total += counts[rank]
	}
	l := t.nextLayout()
	if l.perBlock { // Counts are in elements, which must therefore be cells.
		l = layouts[0]
	}
	all := t.regionAs(l, 1, total)
	all.fill(0, t.data(t.rank, 0))
	if !t.inPlace {
		return reduceScatter(t, t.target(counts[t.rank], t.reduced(t.ranks, offset)), all.buffer, counts)
	}
	result := t.reduced(t.ranks, 0)
	all.expect(0, func(i int) cell {
		if i < offset || i >= offset+counts[t.rank] {
			return datum(t.serial, t.rank, 0, i)
		}
		return result(i)
	})
	return reduceScatter(t, all.buffer.Sub(offset, counts[t.rank]), all.buffer, counts)
}

func reduceScatter(t *trial, dst, src mpi.Buffer, counts []int) error {
	op := t.operation.op
	return t.call(func() error { return t.world.ReduceScatter(dst, src, counts, op) },
		func() mpi.Request { return t.world.IreduceScatter(dst, src, counts, op) })
}
