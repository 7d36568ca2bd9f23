package mpi

import (
	"slices"

	"github.com/starling-mpi/starling/internal/core"
)

// A Graph is a communicator in which each rank has neighbours to receive from and to send to.
type Graph struct {
	*Comm

	topology core.Topology
}

// CreateGraph returns a communicator of the same ranks, in which this one receives from sources and
// sends to dests. All ranks call it. A neighbour may be listed several times, or be ProcNull. If the
// ranks disagree about who sends to whom, the call is ErrMismatch.
func (c *Comm) CreateGraph(sources, dests []int) (*Graph, error) {
	comm, err := asComm(c.core().CreateGraph(sources, dests))
	if err != nil {
		return nil, err
	}
	return &Graph{Comm: comm, topology: core.Topology{Sources: slices.Clone(sources), Dests: slices.Clone(dests)}}, nil
}

func (g *Graph) orNull() *Graph {
	if g == nil {
		return &Graph{}
	}
	return g
}

// Neighbors returns the ranks that this one receives from and sends to, in the order of their blocks.
func (g *Graph) Neighbors() (sources, dests []int) {
	g = g.orNull()
	return slices.Clone(g.topology.Sources), slices.Clone(g.topology.Dests)
}

// Free frees the communicator.
func (g *Graph) Free() error { return g.orNull().Comm.Free() }
