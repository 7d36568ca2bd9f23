package mpi

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/internal/core"
)

// A Cart is a communicator whose ranks form a grid, numbered with the last dimension fastest.
//
// Its neighbours are, for each dimension in turn, the lower and then the upper one, or ProcNull at
// an edge. The block sent to the lower neighbour arrives as its upper block, even when both
// neighbours are one rank.
type Cart struct {
	*Graph

	dims     []int
	periodic []bool
}

// CreateCart returns a grid of c's first ranks, and nil on those beyond it. All ranks call it. A
// periodic dimension wraps around; with periodic nil, none does.
//
// Test the result for nil before any call but Free: Go cannot reach the methods that a nil Cart embeds.
func (c *Comm) CreateCart(dims []int, periodic []bool) (*Cart, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	size, failure := gridSize(dims, periodic, c.Size())
	d := core.Derivation{Kind: core.KindCreateCart, Terms: fmt.Sprintf("has the grid %v with periodic %v", dims, periodic), Failure: failure}
	if c.Rank() >= size {
		d.Color = Undefined
	}
	comm, err := asComm(c.core().Derive(d))
	return newCart(comm, slices.Clone(dims), slices.Clone(periodic)), err
}

func gridSize(dims []int, periodic []bool, ranks int) (int, error) {
	if len(periodic) != len(dims) {
		return 0, fmt.Errorf("%w: there are %d dimensions, but periodic has %d", ErrArg, len(dims), len(periodic))
	}
	size := 1
	for _, n := range dims {
		if n < 1 {
			return 0, fmt.Errorf("%w: the grid %v has a dimension below 1; Dims fills in zeros", ErrArg, dims)
		}
		if n > ranks/size {
			return 0, fmt.Errorf("%w: the grid %v needs more than the communicator's %d ranks", ErrArg, dims, ranks)
		}
		size *= n
	}
	return size, nil
}

// newCart returns nil for a nil communicator.
func newCart(comm *Comm, dims []int, periodic []bool) *Cart {
	if comm == nil {
		return nil
	}
	c := &Cart{Graph: &Graph{Comm: comm}, dims: dims, periodic: periodic}
	var neighbors []int
	for dim := range dims {
		neighbors = append(neighbors, c.step(dim, -1), c.step(dim, 1))
	}
	c.topology = core.Topology{Sources: neighbors, Dests: neighbors, Paired: true}
	return c
}

// check returns an error for a nil Cart.
func (c *Cart) check(call string) error {
	if c == nil || c.Graph == nil || c.Comm == nil {
		return (*core.Comm)(nil).CallError(call, core.ErrNullComm)
	}
	return nil
}

// Dims returns the number of ranks along each dimension.
func (c *Cart) Dims() []int {
	if c == nil {
		return nil
	}
	return slices.Clone(c.dims)
}

// Coords returns a rank's place in the grid.
func (c *Cart) Coords(rank int) ([]int, error) {
	if err := c.check("Coords"); err != nil {
		return nil, err
	}
	if err := c.core().CheckMember(rank); err != nil {
		return nil, c.core().CallError("Coords", err)
	}
	return c.coords(rank), nil
}

func (c *Cart) coords(rank int) []int {
	coords := make([]int, len(c.dims))
	for dim, n := range slices.Backward(c.dims) {
		rank, coords[dim] = rank/n, rank%n
	}
	return coords
}

// RankAt returns the rank at a place in the grid. Coordinates wrap in periodic dimensions.
func (c *Cart) RankAt(coords ...int) (int, error) {
	if err := c.check("RankAt"); err != nil {
		return Undefined, err
	}
	if len(coords) == len(c.dims) {
		if rank := c.rankAt(coords); rank != ProcNull {
			return rank, nil
		}
	}
	return Undefined, c.core().CallError("RankAt", fmt.Errorf("%w: %v is no place in the grid %v", ErrArg, slices.Clone(coords), c.dims))
}

// rankAt returns ProcNull beyond an edge.
func (c *Cart) rankAt(coords []int) (rank int) {
	for dim, n := range c.dims {
		wrapped := (coords[dim]%n + n) % n
		if wrapped != coords[dim] && !c.periodic[dim] {
			return ProcNull
		}
		rank = rank*n + wrapped
	}
	return rank
}

// Shift returns the ranks to receive from and to send to, for data that moves some steps up a
// dimension. Beyond an edge they are ProcNull.
func (c *Cart) Shift(dim, steps int) (from, to int, err error) {
	if err := c.check("Shift"); err != nil {
		return ProcNull, ProcNull, err
	}
	if dim < 0 || dim >= len(c.dims) {
		return ProcNull, ProcNull, c.core().CallError("Shift", fmt.Errorf("%w: the grid %v has no dimension %d", ErrArg, c.dims, dim))
	}
	n := c.dims[dim]
	if !c.periodic[dim] && steps%n != steps {
		return ProcNull, ProcNull, nil
	}
	return c.step(dim, -(steps % n)), c.step(dim, steps%n), nil
}

func (c *Cart) step(dim, steps int) int {
	coords := c.coords(c.Rank())
	coords[dim] += steps
	return c.rankAt(coords)
}

// Sub cuts the grid into grids of the dimensions that are kept, such as its rows, and returns this
// rank's. All ranks call it.
func (c *Cart) Sub(keep ...bool) (*Cart, error) {
	if err := c.check("Sub"); err != nil {
		return nil, err
	}
	d := core.Derivation{Kind: core.KindSub, Terms: fmt.Sprint("keeps ", keep)}
	var dims []int
	var periodic []bool
	for dim, coord := range c.coords(c.Rank()) {
		if dim < len(keep) && keep[dim] {
			dims, periodic = append(dims, c.dims[dim]), append(periodic, c.periodic[dim])
		} else {
			d.Color = d.Color*c.dims[dim] + coord
		}
	}
	if len(keep) != len(c.dims) {
		d.Failure = fmt.Errorf("%w: the grid has %d dimensions, but keep has %d", ErrArg, len(c.dims), len(keep))
	}
	comm, err := asComm(c.core().Derive(d))
	return newCart(comm, dims, periodic), err
}

// Free frees the communicator.
func (c *Cart) Free() error {
	if c == nil {
		return nil
	}
	return c.Graph.Free()
}
