package coll

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// alone is the context of a communicator of one rank, where every collective is at most a copy.
type alone struct{ c *Comm }

func (alone) Free()                                 {}
func (alone) Barrier() error                        { return nil }
func (alone) Bcast(datatype.Buffer, int) error      { return nil }
func (alone) Exscan(_, _ []byte, _ op.Kernel) error { return nil }

func (a alone) Gather(dst, src datatype.Buffer, _ int) error  { return a.copy(dst, src) }
func (a alone) Scatter(dst, src datatype.Buffer, _ int) error { return a.copy(dst, src) }
func (a alone) Allgather(dst, src datatype.Buffer) error      { return a.copy(dst, src) }
func (a alone) Alltoall(dst, src datatype.Buffer) error       { return a.copy(dst, src) }
func (a alone) Alltoallv(dst, src []datatype.Buffer) error    { return a.copy(dst[0], src[0]) }

func (a alone) Gatherv(dst []datatype.Buffer, src datatype.Buffer, _ int) error {
	return a.copy(dst[0], src)
}

func (a alone) Scatterv(dst datatype.Buffer, src []datatype.Buffer, _ int) error {
	return a.copy(dst, src[0])
}

func (a alone) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	return a.copy(dst[0], src)
}

func (a alone) Allreduce(dst, src []byte, _ op.Kernel) error {
	return a.copy(datatype.Slice(dst), datatype.Slice(src))
}

func (a alone) Reduce(dst, src []byte, k op.Kernel, _ int) error { return a.Allreduce(dst, src, k) }
func (a alone) Scan(dst, src []byte, k op.Kernel) error          { return a.Allreduce(dst, src, k) }

func (a alone) ReduceScatter(dst, src []byte, _ []int, k op.Kernel) error {
	return a.Allreduce(dst, src, k)
}

func (a alone) copy(dst, src datatype.Buffer) error {
	a.c.Copy(dst, src)
	return nil
}
