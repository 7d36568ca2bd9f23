package colltest

import (
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

// A communicator is what a collective is called on. Only neighbour collectives have a graph.
type communicator struct {
	world *mpi.Comm
	graph *mpi.Graph
}

func (c collective) communicator(t tester, world *mpi.Comm) communicator {
	if !c.onGraph {
		return communicator{world: world}
	}
	var sources []int
	for _, e := range edgesTo(world.Rank(), world.Size()) {
		sources = append(sources, e.from)
	}
	graph, err := world.CreateGraph(sources, destsOf(world.Rank(), world.Size()))
	require.NoError(t, err)
	return communicator{world, graph}
}

func (c communicator) free() error {
	if c.graph == nil {
		return nil
	}
	return c.graph.Free()
}

// destsOf describes a graph with a double edge, a loop, a missing neighbour and uneven degrees.
func destsOf(rank, ranks int) []int {
	next := (rank + 1) % ranks
	return []int{next, mpi.ProcNull, next, rank, 0}[:3+rank%3]
}

// An edge is one of a rank's dests, by its index.
type edge struct{ from, index int }

// edgesTo lists a rank's sources. Edges between the same two ranks match in order.
func edgesTo(rank, ranks int) []edge {
	edges := []edge{{from: mpi.ProcNull}}
	for from := ranks - 1; from >= 0; from-- {
		for i, to := range destsOf(from, ranks) {
			if to == rank {
				edges = append(edges, edge{from, i})
			}
		}
	}
	return edges
}

// neighborTarget returns a Buffer with a block for each source, which should get the content of its edge.
func neighborTarget(t *trial, content func(edge) func(int) cell) mpi.Buffer {
	edges := edgesTo(t.rank, t.ranks)
	in := t.region(len(edges), t.cells)
	for i, e := range edges {
		if e.from != mpi.ProcNull {
			in.expect(i, content(e))
		}
	}
	return in.buffer
}

func tryNeighborAllgather(t *trial) error {
	dst, src := neighborTarget(t, func(e edge) func(int) cell { return t.data(e.from, 0) }), t.source(t.cells, t.data(t.rank, 0))
	return t.call(func() error { return t.graph.NeighborAllgather(dst, src) }, func() mpi.Request { return t.graph.IneighborAllgather(dst, src) })
}

func tryNeighborAlltoall(t *trial) error {
	out := t.region(len(destsOf(t.rank, t.ranks)), t.cells)
	for i := range out.blocks {
		out.fill(i, t.data(t.rank, i))
	}
	dst, src := neighborTarget(t, func(e edge) func(int) cell { return t.data(e.from, e.index) }), out.buffer
	return t.call(func() error { return t.graph.NeighborAlltoall(dst, src) }, func() mpi.Request { return t.graph.IneighborAlltoall(dst, src) })
}

func tryNeighborAlltoallv(t *trial) error {
	var dst, src []mpi.Buffer
	for i := range destsOf(t.rank, t.ranks) {
		src = append(src, t.source(t.uneven(t.rank+i), t.data(t.rank, i)))
	}
	for _, e := range edgesTo(t.rank, t.ranks) {
		if e.from == mpi.ProcNull {
			dst = append(dst, t.region(1, t.cells).buffer)
		} else {
			dst = append(dst, t.target(t.uneven(e.from+e.index), t.data(e.from, e.index)))
		}
	}
	return t.call(func() error { return t.graph.NeighborAlltoallv(dst, src) }, func() mpi.Request { return t.graph.IneighborAlltoallv(dst, src) })
}
