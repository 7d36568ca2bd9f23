package mpi

import (
	"fmt"
	"slices"
)

// A Graph is a communicator in which each rank has neighbours to receive from and to send to.
type Graph struct {
	*Comm

	sources, dests []int
	paired         bool // The neighbours are a Cart's, in pairs of lower and upper.
}

// CreateGraph returns a communicator of the same ranks, in which this one receives from sources and
// sends to dests. All ranks call it. A neighbour may be listed several times, or be ProcNull. If the
// ranks disagree about who sends to whom, the call is ErrMismatch.
func (c *Comm) CreateGraph(sources, dests []int) (*Graph, error) {
	c = c.orNull()
	d := derivation{name: "CreateGraph", check: edgesMatch}
	for i, rank := range slices.Concat(sources, dests) {
		switch {
		case rank == ProcNull:
		case !c.has(rank):
			d.localErr = c.checkMember(rank)
		case i < len(sources):
			d.mine.Check += hashInts(rank, c.rank)
		default:
			d.mine.Check -= hashInts(c.rank, rank)
		}
	}
	comm, err := c.derive(d)
	if err != nil {
		return nil, err
	}
	return &Graph{Comm: comm, sources: slices.Clone(sources), dests: slices.Clone(dests)}, nil
}

// edgesMatch relies on each edge being added at one end and subtracted at the other.
func edgesMatch(records []splitRecord) error {
	var sum uint64
	for _, b := range records {
		sum += b.Check
	}
	if sum != 0 {
		return fmt.Errorf("%w about the edges: a rank must be among the sources of each of its dests, as often as it lists that dest", ErrMismatch)
	}
	return nil
}

func (g *Graph) orNull() *Graph {
	if g == nil || g.Comm == nil {
		return &Graph{Comm: nullComm()}
	}
	return g
}

// Neighbors returns the ranks that this one receives from and sends to, in the order of their blocks.
func (g *Graph) Neighbors() (sources, dests []int) {
	g = g.orNull()
	return slices.Clone(g.sources), slices.Clone(g.dests)
}

// Free frees the communicator.
func (g *Graph) Free() error { return g.orNull().Comm.Free() }
