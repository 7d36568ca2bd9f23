package mpi

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
)

// Barrier returns once all ranks have called it.
func (c *Comm) Barrier() error {
	return c.core().Run(&core.Collective{Kind: coll.Barrier, Name: "Barrier"})
}

// Bcast copies the root's buf to the buf of every other rank.
func (c *Comm) Bcast(buf Buffer, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Bcast, Name: "Bcast", Dst: buf, Root: root})
}

// Gather copies the src of rank i to block i of the root's dst, which must divide into Size equal
// blocks. Only the root uses dst.
func (c *Comm) Gather(dst, src Buffer, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Gather, Name: "Gather", Dst: dst, Src: src, Root: root})
}

// Gatherv copies the src of rank i to the root's dst[i]. Only the root uses dst. Buffer.Split cuts
// one Buffer into such parts.
func (c *Comm) Gatherv(dst []Buffer, src Buffer, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Gatherv, Name: "Gatherv", Dsts: dst, Src: src, Root: root})
}

// Scatter copies block i of the root's src, which must divide into Size equal blocks, to the dst of
// rank i. Only the root uses src.
func (c *Comm) Scatter(dst, src Buffer, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Scatter, Name: "Scatter", Dst: dst, Src: src, Root: root})
}

// Scatterv copies the root's src[i] to the dst of rank i. Only the root uses src.
func (c *Comm) Scatterv(dst Buffer, src []Buffer, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Scatterv, Name: "Scatterv", Dst: dst, Srcs: src, Root: root})
}

// Allgather copies the src of rank i to block i of every dst, which must divide into Size equal
// blocks.
func (c *Comm) Allgather(dst, src Buffer) error {
	return c.core().Run(&core.Collective{Kind: coll.Allgather, Name: "Allgather", Dst: dst, Src: src})
}

// Allgatherv copies the src of rank i to dst[i] on every rank.
func (c *Comm) Allgatherv(dst []Buffer, src Buffer) error {
	return c.core().Run(&core.Collective{Kind: coll.Allgatherv, Name: "Allgatherv", Dsts: dst, Src: src})
}

// Alltoall copies block j of rank i's src to block i of rank j's dst. Both must divide into Size
// equal blocks.
func (c *Comm) Alltoall(dst, src Buffer) error {
	return c.core().Run(&core.Collective{Kind: coll.Alltoall, Name: "Alltoall", Dst: dst, Src: src})
}

// Alltoallv copies src[j] of rank i to dst[i] of rank j.
func (c *Comm) Alltoallv(dst, src []Buffer) error {
	return c.core().Run(&core.Collective{Kind: coll.Alltoallv, Name: "Alltoallv", Dsts: dst, Srcs: src})
}

// Reduce combines the src of all ranks, element by element, into the root's dst. Only the root
// uses dst.
func (c *Comm) Reduce(dst, src Buffer, op Op, root int) error {
	return c.core().Run(&core.Collective{Kind: coll.Reduce, Name: "Reduce", Dst: dst, Src: src, Op: op, Root: root})
}

// Allreduce combines the src of all ranks, element by element, into every dst. All ranks get the
// same bits. dst may be src.
func (c *Comm) Allreduce(dst, src Buffer, op Op) error {
	return c.core().Run(&core.Collective{Kind: coll.Allreduce, Name: "Allreduce", Dst: dst, Src: src, Op: op})
}

// ReduceScatter combines the src of all ranks, and deals the result out: the next counts[i] of
// src's elements go to the dst of rank i. With nil counts the parts are equal.
func (c *Comm) ReduceScatter(dst, src Buffer, counts []int, op Op) error {
	return c.core().Run(&core.Collective{Kind: coll.ReduceScatter, Name: "ReduceScatter", Dst: dst, Src: src, Counts: counts, Op: op})
}

// Scan combines the src of ranks 0 to i into the dst of rank i.
func (c *Comm) Scan(dst, src Buffer, op Op) error {
	return c.core().Run(&core.Collective{Kind: coll.Scan, Name: "Scan", Dst: dst, Src: src, Op: op})
}

// Exscan combines the src of ranks 0 to i-1 into the dst of rank i. Rank 0 does not use dst.
func (c *Comm) Exscan(dst, src Buffer, op Op) error {
	return c.core().Run(&core.Collective{Kind: coll.Exscan, Name: "Exscan", Dst: dst, Src: src, Op: op})
}

// AllreduceValue combines the v of all ranks, and returns the result on each.
func AllreduceValue[T any](c *Comm, v T, op Op) (T, error) {
	buf := Ptr(&v)
	if err := c.core().Run(&core.Collective{Kind: coll.Allreduce, Name: "AllreduceValue", Dst: buf, Src: buf, Op: op}); err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}

// AllgatherValue returns the v of every rank, in the order of the ranks.
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	all := make([]T, c.Size())
	if err := c.core().Run(&core.Collective{Kind: coll.Allgather, Name: "AllgatherValue", Dst: Slice(all), Src: Ptr(&v)}); err != nil {
		return nil, err
	}
	return all, nil
}
