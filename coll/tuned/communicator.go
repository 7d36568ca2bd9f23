package tuned

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A communicator measures each call as Open MPI's rules do, and runs the algorithm that its table gives.
type communicator struct {
	tables     *ruleSet
	userOnly   bool  // The tables have only the user's rules, so a call that fits none is declined.
	conditions needs // Every call meets these.
	call       call
}

// anyOrder stands for the commutativity of a collective that combines nothing.
const anyOrder = true

func (*communicator) Free() {}

func (m *communicator) Barrier() error {
	if run, ok := barrier.choose(m, 0, anyOrder); ok {
		run(&m.call)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Bcast(buf datatype.Buffer, root int) error {
	if run, ok := bcast.choose(m, buf.Size(), anyOrder); ok {
		run(&m.call, buf, root)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Gather(dst, src datatype.Buffer, root int) error {
	if run, ok := gather.choose(m, src.Size()*m.call.Size(), anyOrder); ok {
		run(&m.call, m.call.equalBlocks(dst), src, root)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Gatherv(dst []datatype.Buffer, src datatype.Buffer, root int) error {
	if m.userOnly {
		return coll.ErrSkip
	}
	m.call.Announce("basic_linear")
	gatherLinear(&m.call, blocks{list: dst}, src, root)
	return m.call.end()
}

func (m *communicator) Scatter(dst, src datatype.Buffer, root int) error {
	if run, ok := scatter.choose(m, dst.Size()*m.call.Size(), anyOrder); ok {
		run(&m.call, dst, m.call.equalBlocks(src), root)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Scatterv(dst datatype.Buffer, src []datatype.Buffer, root int) error {
	if m.userOnly {
		return coll.ErrSkip
	}
	m.call.Announce("basic_linear")
	scatterLinear(&m.call, dst, blocks{list: src}, root)
	return m.call.end()
}

func (m *communicator) Allgather(dst, src datatype.Buffer) error {
	if run, ok := allgather.choose(m, dst.Size(), anyOrder); ok {
		run(&m.call, m.call.equalBlocks(dst), src)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Allgatherv(dst []datatype.Buffer, src datatype.Buffer) error {
	all := blocks{list: dst}
	if run, ok := allgatherv.choose(m, all.size(0, len(dst))/len(dst), anyOrder); ok {
		run(&m.call, all, src)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Alltoall(dst, src datatype.Buffer) error {
	if run, ok := alltoall.choose(m, dst.Size(), anyOrder); ok {
		run(&m.call, m.call.equalBlocks(dst), m.call.equalBlocks(src))
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Alltoallv(dst, src []datatype.Buffer) error {
	if run, ok := alltoallv.choose(m, 0, anyOrder); ok {
		run(&m.call, blocks{list: dst}, blocks{list: src})
		return m.call.end()
	}
	return coll.ErrSkip
}

// NeighborExchange has all its transfers open at once, since a rank has few neighbours.
func (m *communicator) NeighborExchange(dst []datatype.Buffer, from []int, src []datatype.Buffer, to []int) error {
	if m.userOnly {
		return coll.ErrSkip
	}
	m.call.Announce("linear")
	for i, rank := range to {
		m.call.Isend(src[i], rank)
	}
	for i, rank := range from {
		m.call.Irecv(dst[i], rank)
	}
	return nil
}

func (m *communicator) Reduce(dst, src []byte, k op.Kernel, root int) error {
	if run, ok := reduce.choose(m, len(src), k.Commutative()); ok {
		run(&m.call, dst, src, k, root)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Allreduce(dst, src []byte, k op.Kernel) error {
	if run, ok := allreduce.choose(m, len(src), k.Commutative()); ok {
		run(&m.call, dst, src, k)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) ReduceScatter(dst, src []byte, bounds []int, k op.Kernel) error {
	collective := &reduceScatter
	if evenlySpaced(bounds) {
		collective = &reduceScatterBlock
	}
	if run, ok := collective.choose(m, len(src), k.Commutative()); ok {
		run(&m.call, dst, src, bounds, k)
		return m.call.end()
	}
	return coll.ErrSkip
}

func evenlySpaced(bounds []int) bool {
	for i, bound := range bounds {
		if bound != i*bounds[1] {
			return false
		}
	}
	return true
}

func (m *communicator) Scan(dst, src []byte, k op.Kernel) error {
	if run, ok := scan.choose(m, m.scanBytes(src, k), k.Commutative()); ok {
		run(&m.call, dst, src, k)
		return m.call.end()
	}
	return coll.ErrSkip
}

func (m *communicator) Exscan(dst, src []byte, k op.Kernel) error {
	if run, ok := exscan.choose(m, m.scanBytes(src, k), k.Commutative()); ok {
		run(&m.call, dst, src, k)
		return m.call.end()
	}
	return coll.ErrSkip
}

// scanBytes is one operand times the ranks. Empty buffers need not agree on a unit.
func (m *communicator) scanBytes(src []byte, k op.Kernel) int {
	return min(k.Unit(), len(src)) * m.call.Size()
}
