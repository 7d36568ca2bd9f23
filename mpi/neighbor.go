package mpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
)

// NeighborAllgather sends src to every dest, and receives block i of dst from source i. All ranks
// call it. The block of a neighbour that is ProcNull stays as it is.
func (g *Graph) NeighborAllgather(dst, src Buffer) error {
	return g.exchange("NeighborAllgather", blocks{whole: dst}, blocks{whole: src, same: true})
}

// NeighborAlltoall sends block i of src to dest i, and receives block i of dst from source i.
func (g *Graph) NeighborAlltoall(dst, src Buffer) error {
	return g.exchange("NeighborAlltoall", blocks{whole: dst}, blocks{whole: src})
}

// NeighborAlltoallv sends src[i] to dest i, and receives dst[i] from source i.
func (g *Graph) NeighborAlltoallv(dst, src []Buffer) error {
	return g.exchange("NeighborAlltoallv", blocks{parts: dst, listed: true}, blocks{parts: src, listed: true})
}

// IneighborAllgather is the non-blocking form of [Graph.NeighborAllgather].
func (g *Graph) IneighborAllgather(dst, src Buffer) Request {
	return g.startExchange("IneighborAllgather", blocks{whole: dst}, blocks{whole: src, same: true})
}

// IneighborAlltoall is the non-blocking form of [Graph.NeighborAlltoall].
func (g *Graph) IneighborAlltoall(dst, src Buffer) Request {
	return g.startExchange("IneighborAlltoall", blocks{whole: dst}, blocks{whole: src})
}

// IneighborAlltoallv is the non-blocking form of [Graph.NeighborAlltoallv].
func (g *Graph) IneighborAlltoallv(dst, src []Buffer) Request {
	return g.startExchange("IneighborAlltoallv", blocks{parts: slices.Clone(dst), listed: true}, blocks{parts: slices.Clone(src), listed: true})
}

// blocks gives a Buffer to each of a number of neighbours.
type blocks struct {
	whole  Buffer // It is cut into equal parts, or is the same for all.
	same   bool
	parts  []Buffer
	listed bool
}

func (b blocks) of(i, neighbors int) Buffer {
	switch {
	case b.listed:
		return b.parts[i]
	case b.same:
		return b.whole
	}
	count := b.whole.Count() / neighbors
	return b.whole.Sub(i*count, count)
}

func (b blocks) check(name string, neighbors int) error {
	if b.listed && len(b.parts) != neighbors {
		return fmt.Errorf("%w: %s has %d Buffers for %d neighbours", ErrBuffer, name, len(b.parts), neighbors)
	}
	for i, part := range b.parts {
		if err := part.Err(); err != nil {
			return fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	if err := b.whole.Err(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if !b.same && neighbors > 0 && b.whole.Count()%neighbors != 0 {
		return fmt.Errorf("%w: the %d elements of %s do not divide among %d neighbours", ErrBuffer, b.whole.Count(), name, neighbors)
	}
	return nil
}

// mayOverlap errs towards yes where a long list would make it slow to be sure.
func (b blocks) mayOverlap(other Buffer) bool {
	return len(b.parts) > 64 || datatype.Overlap(b.whole, other) ||
		slices.ContainsFunc(b.parts, func(part Buffer) bool { return datatype.Overlap(part, other) })
}

func (g *Graph) checkExchange(dst, src blocks) error {
	return cmp.Or(dst.check("dst", len(g.sources)), src.check("src", len(g.dests)))
}

func (g *Graph) exchange(name string, dst, src blocks) error {
	g = g.orNull()
	return g.core().Do(name, g.checkExchange(dst, src), func(c *coll.Comm) error { return g.swapBlocks(c, dst, src) })
}

func (g *Graph) startExchange(name string, dst, src blocks) Request {
	g = g.orNull()
	return Request(g.core().Go(name, g.checkExchange(dst, src), func(c *coll.Comm) error { return g.swapBlocks(c, dst, src) }))
}

func (g *Graph) swapBlocks(c *coll.Comm, dst, src blocks) error {
	for i, to := range g.dests {
		if to == ProcNull {
			continue
		}
		block := src.of(i, len(g.dests))
		if dst.mayOverlap(block) {
			block = Slice(c.Clone(block))
		}
		c.Isend(block, to)
	}
	for i := range g.sources {
		// A rank that is both neighbours of a pair sends first to its lower, which is our upper.
		if g.paired {
			i ^= 1
		}
		if from := g.sources[i]; from != ProcNull {
			c.Irecv(dst.of(i, len(g.sources)), from)
		}
	}
	c.WaitAll()
	return c.Err()
}
