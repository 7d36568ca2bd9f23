package tuned

import (
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A module measures each call as Open MPI's rules do, and runs the algorithm that its table gives.
type module struct {
	tables *ruleSet
	call   call
}

// anyOrder stands for the commutativity of a collective that combines nothing.
const anyOrder = true

func (*module) Free() {}

func (m *module) Barrier() error {
	barrier.choose(m, 0, anyOrder)(&m.call)
	return m.call.end()
}

func (m *module) Bcast(buf datatype.Buffer, root int) error {
	bcast.choose(m, buf.Size(), anyOrder)(&m.call, buf, root)
	return m.call.end()
}

func (m *module) Gather(dst, src datatype.Buffer, root int) error {
	gather.choose(m, src.Size()*m.call.Size(), anyOrder)(&m.call, m.call.equalBlocks(dst), src, root)
	return m.call.end()
}

func (m *module) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	m.call.Announce("basic_linear")
	gatherLinear(&m.call, blocks{list: dst}, src, root)
	return m.call.end()
}

func (m *module) Scatter(dst, src datatype.Buffer, root int) error {
	scatter.choose(m, dst.Size()*m.call.Size(), anyOrder)(&m.call, dst, m.call.equalBlocks(src), root)
	return m.call.end()
}

func (m *module) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	m.call.Announce("basic_linear")
	scatterLinear(&m.call, dst, blocks{list: src}, root)
	return m.call.end()
}

func (m *module) Allgather(dst, src datatype.Buffer) error {
	allgather.choose(m, dst.Size(), anyOrder)(&m.call, m.call.equalBlocks(dst), src)
	return m.call.end()
}

func (m *module) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	all := blocks{list: dst}
	allgatherv.choose(m, all.size(0, len(dst))/len(dst), anyOrder)(&m.call, all, src)
	return m.call.end()
}

func (m *module) Alltoall(dst, src datatype.Buffer) error {
	alltoall.choose(m, dst.Size(), anyOrder)(&m.call, m.call.equalBlocks(dst), m.call.equalBlocks(src))
	return m.call.end()
}

func (m *module) Alltoallv(dst, src []datatype.Buffer) error {
	alltoallv.choose(m, 0, anyOrder)(&m.call, blocks{list: dst}, blocks{list: src})
	return m.call.end()
}

func (m *module) Reduce(dst, src []byte, k op.Kernel, root int) error {
	reduce.choose(m, len(src), k.Commutative())(&m.call, dst, src, k, root)
	return m.call.end()
}

func (m *module) Allreduce(dst, src []byte, k op.Kernel) error {
	allreduce.choose(m, len(src), k.Commutative())(&m.call, dst, src, k)
	return m.call.end()
}

func (m *module) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	collective := &reduceScatter
	if evenlySpaced(bounds) {
		collective = &reduceScatterBlock
	}
	collective.choose(m, len(src), k.Commutative())(&m.call, dst, src, bounds, k)
	return m.call.end()
}

func evenlySpaced(bounds []int) bool {
	for i, bound := range bounds {
		if bound != i*bounds[1] {
			return false
		}
	}
	return true
}

func (m *module) Scan(dst, src []byte, k op.Kernel) error {
	scan.choose(m, m.scanBytes(src, k), k.Commutative())(&m.call, dst, src, k)
	return m.call.end()
}

func (m *module) Exscan(dst, src []byte, k op.Kernel) error {
	exscan.choose(m, m.scanBytes(src, k), k.Commutative())(&m.call, dst, src, k)
	return m.call.end()
}

// scanBytes is one operand times the ranks. Empty buffers need not agree on a unit.
func (m *module) scanBytes(src []byte, k op.Kernel) int {
	return min(k.Unit(), len(src)) * m.call.Size()
}
