package main

import (
	"context"
	"fmt"
	"math"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// spots are the places that are held at a temperature, in fractions of the plate. Its rim is held at 0.
var spots = []struct{ x, y, radius, temperature float64 }{
	{0.24, 0.36, 0.11, 1}, {0.74, 0.62, 0.08, 0.9}, {0.50, 0.78, 0.045, 0.75}, {0.56, 0.30, 0.06, 0},
}

// A strip is one rank's columns of the plate, row by row, with a border of one cell all round.
type strip struct {
	world         *mpi.Comm
	width, height int // These are the whole plate's.
	first, stride int // The strip starts at the plate's column first, and its rows have stride cells.
	cells         []float64
	held          []bool
	column        *datatype.Type
}

// share returns the columns that a rank owns.
func (s *strip) share(rank int) (first, count int) {
	first = s.width * rank / s.world.Size()
	return first, s.width*(rank+1)/s.world.Size() - first
}

func newStrip(world *mpi.Comm, width, height int) (*strip, error) {
	if width < world.Size() || height < 1 || width > 1<<15 || height > 1<<15 {
		return nil, fmt.Errorf("a plate of %d x %d does not suit %d ranks: it needs a column a rank, a row, and at most %d of each",
			width, height, world.Size(), 1<<15)
	}
	s := &strip{world: world, width: width, height: height}
	first, count := s.share(world.Rank())
	s.first, s.stride = first, count+2
	s.cells = make([]float64, (height+2)*s.stride)
	s.held = make([]bool, len(s.cells))
	s.column = datatype.Vector(height, 1, s.stride, datatype.Of[float64]())

	for i := range s.cells {
		x, y := float64(first+i%s.stride), float64(i/s.stride)
		for _, spot := range spots {
			if math.Hypot(x-spot.x*float64(width), y-spot.y*float64(height)) < spot.radius*float64(min(width, height)) {
				s.cells[i], s.held[i] = spot.temperature, true
			}
		}
	}
	return s, nil
}

// solve sweeps until the field has settled, or until ctx ends on any rank. It stops only where it looks at the residual,
// so a run that goes on from there does the same sweeps as one that has never stopped.
func (s *strip) solve(ctx context.Context, tolerance float64, progress func(sweeps int, residual float64)) (settled bool, err error) {
	if !(tolerance >= 1e-13) {
		return false, fmt.Errorf("a tolerance of %g is lost in rounding: give 1e-13 or more", tolerance)
	}
	for sweeps := 1; ; sweeps++ {
		change := 0.0
		for colour := range 2 {
			if err := s.swapEdges(); err != nil {
				return false, err
			}
			change = max(change, s.relax(colour))
		}
		if sweeps%100 != 0 {
			continue
		}
		residual, err := mpi.AllreduceValue(s.world, change, mpi.Max)
		if err != nil {
			return false, err
		}
		if progress(sweeps, residual); residual < tolerance {
			return true, nil
		}
		// A signal reaches the ranks at different moments, so they must agree on where to stop.
		if stop, err := mpi.AllreduceValue(s.world, ctx.Err() != nil, mpi.LogicalOr); stop || err != nil {
			return false, err
		}
	}
}

// swapEdges fills the left and right border with the neighbours' nearest columns.
func (s *strip) swapEdges() error {
	left, right := s.world.Rank()-1, s.world.Rank()+1
	if left < 0 {
		left = mpi.ProcNull
	}
	if right == s.world.Size() {
		right = mpi.ProcNull
	}
	column := func(x int) mpi.Buffer { return datatype.View(s.cells, s.stride+x, 1, s.column) }
	return mpi.WaitAll(
		s.world.Irecv(column(0), left, 0),
		s.world.Irecv(column(s.stride-1), right, 0),
		s.world.Isend(column(1), left, 0),
		s.world.Isend(column(s.stride-2), right, 0),
	)
}

// relax over-relaxes the cells of one colour of a chessboard, and returns the largest change. They
// depend only on cells of the other colour, so how the plate is divided makes no difference.
func (s *strip) relax(colour int) (largest float64) {
	omega := 2 / (1 + 2*math.Pi/float64(min(s.width, s.height)+6))
	for y := 1; y <= s.height; y++ {
		row := y * s.stride
		for i := row + 1 + (s.first+y+colour)%2; i < row+s.stride-1; i += 2 {
			if !s.held[i] {
				mean := (s.cells[i-1] + s.cells[i+1] + s.cells[i-s.stride] + s.cells[i+s.stride]) / 4
				change := omega * (mean - s.cells[i])
				s.cells[i] += change
				if math.Abs(change) > largest {
					largest = math.Abs(change)
				}
			}
		}
	}
	return largest
}

// columns returns count columns of the plate's height, from a cell of a grid whose rows have stride cells.
func (s *strip) columns(grid []float64, cell, count, stride int) mpi.Buffer {
	return datatype.View(grid, cell, 1, datatype.Vector(s.height, count, stride, datatype.Of[float64]()))
}

// inside returns the strip without its border.
func (s *strip) inside() mpi.Buffer { return s.columns(s.cells, s.stride+1, s.stride-2, s.stride) }

// gather returns the whole plate on rank 0. Each strip lands straight in its place.
func (s *strip) gather() ([]float64, error) {
	var field []float64
	var places []mpi.Buffer
	if s.world.Rank() == 0 {
		field = make([]float64, s.width*s.height)
		for rank := range s.world.Size() {
			first, count := s.share(rank)
			places = append(places, s.columns(field, first, count, s.width))
		}
	}
	return field, s.world.Gatherv(places, s.inside(), 0)
}
