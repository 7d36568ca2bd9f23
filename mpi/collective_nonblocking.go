package mpi

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
)

// A non-blocking collective takes its place in the communicator's order when it is called. It borrows
// the memory of its Buffers until its Request is complete; slices of Buffers and counts are copied.

// Ibarrier is the non-blocking form of [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Barrier, Name: "Ibarrier"}))
}

// Ibcast is the non-blocking form of [Comm.Bcast].
func (c *Comm) Ibcast(buf Buffer, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Bcast, Name: "Ibcast", Dst: buf, Root: root}))
}

// Igather is the non-blocking form of [Comm.Gather].
func (c *Comm) Igather(dst, src Buffer, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Gather, Name: "Igather", Dst: dst, Src: src, Root: root}))
}

// Igatherv is the non-blocking form of [Comm.Gatherv].
func (c *Comm) Igatherv(dst []Buffer, src Buffer, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Gatherv, Name: "Igatherv", Dsts: dst, Src: src, Root: root}))
}

// Iscatter is the non-blocking form of [Comm.Scatter].
func (c *Comm) Iscatter(dst, src Buffer, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Scatter, Name: "Iscatter", Dst: dst, Src: src, Root: root}))
}

// Iscatterv is the non-blocking form of [Comm.Scatterv].
func (c *Comm) Iscatterv(dst Buffer, src []Buffer, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Scatterv, Name: "Iscatterv", Dst: dst, Srcs: src, Root: root}))
}

// Iallgather is the non-blocking form of [Comm.Allgather].
func (c *Comm) Iallgather(dst, src Buffer) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Allgather, Name: "Iallgather", Dst: dst, Src: src}))
}

// Iallgatherv is the non-blocking form of [Comm.Allgatherv].
func (c *Comm) Iallgatherv(dst []Buffer, src Buffer) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Allgatherv, Name: "Iallgatherv", Dsts: dst, Src: src}))
}

// Ialltoall is the non-blocking form of [Comm.Alltoall].
func (c *Comm) Ialltoall(dst, src Buffer) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Alltoall, Name: "Ialltoall", Dst: dst, Src: src}))
}

// Ialltoallv is the non-blocking form of [Comm.Alltoallv].
func (c *Comm) Ialltoallv(dst, src []Buffer) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Alltoallv, Name: "Ialltoallv", Dsts: dst, Srcs: src}))
}

// Ireduce is the non-blocking form of [Comm.Reduce].
func (c *Comm) Ireduce(dst, src Buffer, op Op, root int) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Reduce, Name: "Ireduce", Dst: dst, Src: src, Op: op, Root: root}))
}

// Iallreduce is the non-blocking form of [Comm.Allreduce].
func (c *Comm) Iallreduce(dst, src Buffer, op Op) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Allreduce, Name: "Iallreduce", Dst: dst, Src: src, Op: op}))
}

// IreduceScatter is the non-blocking form of [Comm.ReduceScatter].
func (c *Comm) IreduceScatter(dst, src Buffer, counts []int, op Op) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.ReduceScatter, Name: "IreduceScatter", Dst: dst, Src: src, Counts: counts, Op: op}))
}

// Iscan is the non-blocking form of [Comm.Scan].
func (c *Comm) Iscan(dst, src Buffer, op Op) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Scan, Name: "Iscan", Dst: dst, Src: src, Op: op}))
}

// Iexscan is the non-blocking form of [Comm.Exscan].
func (c *Comm) Iexscan(dst, src Buffer, op Op) Request {
	return Request(c.core().Start(&core.Collective{Kind: coll.Exscan, Name: "Iexscan", Dst: dst, Src: src, Op: op}))
}
