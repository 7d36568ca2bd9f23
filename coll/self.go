package coll

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A selfContext serves a communicator of one rank, where every collective is at most a copy.
type selfContext struct{ c *Comm }

func newSelfContext(c *Comm) Context { return selfContext{c} }

func (selfContext) Free()                                 {}
func (selfContext) Barrier() error                        { return nil }
func (selfContext) Bcast(datatype.Buffer, int) error      { return nil }
func (selfContext) Exscan(_, _ []byte, _ op.Kernel) error { return nil }

func (s selfContext) Gather(dst, src datatype.Buffer, _ int) error  { return s.copy(dst, src) }
func (s selfContext) Scatter(dst, src datatype.Buffer, _ int) error { return s.copy(dst, src) }
func (s selfContext) Allgather(dst, src datatype.Buffer) error      { return s.copy(dst, src) }
func (s selfContext) Alltoall(dst, src datatype.Buffer) error       { return s.copy(dst, src) }
func (s selfContext) Alltoallv(dst, src []datatype.Buffer) error    { return s.copy(dst[0], src[0]) }

func (s selfContext) Gatherv(dst []datatype.Buffer, src datatype.Buffer, _ int) error {
	return s.copy(dst[0], src)
}

func (s selfContext) Scatterv(dst datatype.Buffer, src []datatype.Buffer, _ int) error {
	return s.copy(dst, src[0])
}

func (s selfContext) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	return s.copy(dst[0], src)
}

func (s selfContext) Allreduce(dst, src []byte, _ op.Kernel) error {
	return s.copy(datatype.Slice(dst), datatype.Slice(src))
}

func (s selfContext) Reduce(dst, src []byte, k op.Kernel, _ int) error {
	return s.Allreduce(dst, src, k)
}
func (s selfContext) Scan(dst, src []byte, k op.Kernel) error { return s.Allreduce(dst, src, k) }

func (s selfContext) ReduceScatter(dst, src []byte, _ []int, k op.Kernel) error {
	return s.Allreduce(dst, src, k)
}

// NeighborExchange sends messages, as they check the sizes of the blocks.
func (s selfContext) NeighborExchange(dst []datatype.Buffer, _ []int, src []datatype.Buffer, _ []int) error {
	for i := range dst { // Each edge has both its ends here.
		s.c.Exchange(dst[i], 0, src[i], 0)
	}
	return nil
}

func (s selfContext) copy(dst, src datatype.Buffer) error {
	s.c.Copy(dst, src)
	return nil
}
