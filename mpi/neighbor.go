package mpi

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/core"
)

// NeighborAllgather sends src to every dest, and receives block i of dst from source i. All ranks
// call it. The block of a neighbour that is ProcNull stays as it is.
func (g *Graph) NeighborAllgather(dst, src Buffer) error {
	return g.run(&core.Collective{Kind: coll.NeighborAllgather, Name: "NeighborAllgather", Dst: dst, Src: src})
}

// NeighborAlltoall sends block i of src to dest i, and receives block i of dst from source i.
func (g *Graph) NeighborAlltoall(dst, src Buffer) error {
	return g.run(&core.Collective{Kind: coll.NeighborAlltoall, Name: "NeighborAlltoall", Dst: dst, Src: src})
}

// NeighborAlltoallv sends src[i] to dest i, and receives dst[i] from source i.
func (g *Graph) NeighborAlltoallv(dst, src []Buffer) error {
	return g.run(&core.Collective{Kind: coll.NeighborAlltoallv, Name: "NeighborAlltoallv", Dsts: dst, Srcs: src})
}

// IneighborAllgather is the non-blocking form of [Graph.NeighborAllgather].
func (g *Graph) IneighborAllgather(dst, src Buffer) Request {
	return g.start(&core.Collective{Kind: coll.NeighborAllgather, Name: "IneighborAllgather", Dst: dst, Src: src})
}

// IneighborAlltoall is the non-blocking form of [Graph.NeighborAlltoall].
func (g *Graph) IneighborAlltoall(dst, src Buffer) Request {
	return g.start(&core.Collective{Kind: coll.NeighborAlltoall, Name: "IneighborAlltoall", Dst: dst, Src: src})
}

// IneighborAlltoallv is the non-blocking form of [Graph.NeighborAlltoallv].
func (g *Graph) IneighborAlltoallv(dst, src []Buffer) Request {
	return g.start(&core.Collective{Kind: coll.NeighborAlltoallv, Name: "IneighborAlltoallv", Dsts: dst, Srcs: src})
}

func (g *Graph) run(call *core.Collective) error {
	g = g.orNull()
	call.Topology = &g.topology
	return g.core().Run(call)
}

func (g *Graph) start(call *core.Collective) Request {
	g = g.orNull()
	call.Topology = &g.topology
	return Request(g.core().Start(call))
}
