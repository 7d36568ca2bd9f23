package main

import "github.com/starling-mpi/starling/mpi"

// An entry is an element of a matrix. Rows and columns count from 0.
type entry struct {
	row, column int
	value       float64
}

// A matrix is one rank's rows of a sparse, square matrix. A vector is spread in the same way.
type matrix struct {
	world    *mpi.Comm
	size     int   // The matrix has so many rows.
	counts   []int // Each rank has so many of them.
	first    int   // It is this rank's first row.
	entries  []entry
	diagonal []float64
	whole    []float64 // It has room for all of a vector.
}

// distribute deals out rank 0's entries, which are in order and cover the diagonal.
func distribute(world *mpi.Comm, all []entry) (a *matrix, err error) {
	a = &matrix{world: world, counts: make([]int, world.Size())}
	if world.Rank() == 0 {
		a.size = all[len(all)-1].row + 1
	}
	if a.size, err = mpi.BcastValue(world, a.size, 0); err != nil {
		return nil, err
	}
	owner := func(row int) int { return row * world.Size() / a.size }
	for row := range a.size {
		a.counts[owner(row)]++
		if owner(row) < world.Rank() {
			a.first++
		}
	}

	shares := make([][]entry, world.Size())
	for _, e := range all {
		shares[owner(e.row)] = append(shares[owner(e.row)], e)
	}
	if a.entries, err = mpi.ScatterSlices(world, shares, 0); err != nil {
		return nil, err
	}

	a.diagonal, a.whole = a.newVector(), make([]float64, a.size)
	for _, e := range a.entries {
		if e.row == e.column {
			a.diagonal[e.row-a.first] = e.value
		}
	}
	return a, nil
}

func (a *matrix) newVector() []float64 { return make([]float64, a.counts[a.world.Rank()]) }

// multiply sets y to Ax. A row may need any part of x, so each rank first gathers it all.
func (a *matrix) multiply(y, x []float64) error {
	if err := a.world.Allgatherv(mpi.Slice(a.whole).Split(a.counts...), mpi.Slice(x)); err != nil {
		return err
	}
	clear(y)
	for _, e := range a.entries {
		y[e.row-a.first] += e.value * a.whole[e.column]
	}
	return nil
}

// dot returns the same bits on all ranks, so they all take the same branches on it.
func (a *matrix) dot(x, y []float64) (float64, error) {
	sum := 0.0
	for i := range x {
		sum += x[i] * y[i]
	}
	return mpi.AllreduceValue(a.world, sum, mpi.Sum)
}
