// Transpose turns over a matrix whose rows are spread over the ranks.
//
//	go run ./cmd/mpirun -np 3 ./examples/transpose -rows 4 -columns 6
//
// One Alltoallv does it all. Derived types say where each block lies, and that what is sent as a row
// arrives as a column, so the program itself copies nothing.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

const maxSide = 1 << 15

var (
	rows    = flag.Int("rows", 4, "rows in the matrix")
	columns = flag.Int("columns", 6, "columns in the matrix")
)

func main() {
	flag.Parse()
	mpi.Main(func(_ context.Context, world *mpi.Comm) error { return run(world, *rows, *columns) })
}

func run(world *mpi.Comm, rows, columns int) error {
	if min(rows, columns) < 1 || max(rows, columns) > maxSide {
		return fmt.Errorf("the matrix is %d x %d: give sides from 1 to %d", rows, columns, maxSide)
	}
	// The elements are numbered row by row, so each tells where it came from.
	first, count := share(rows, world.Rank(), world.Size())
	a := make([]float64, count*columns)
	for i := range a {
		a[i] = float64(first*columns + i)
	}

	b, err := transpose(world, a, rows, columns)
	if err != nil {
		return err
	}

	first, count = share(columns, world.Rank(), world.Size())
	for i := range count {
		row := b[i*rows:][:rows]
		for j, got := range row {
			if want := float64(j*columns + first + i); got != want {
				return fmt.Errorf("row %d, column %d holds %g, not %g", first+i, j, got, want)
			}
		}
		if max(rows, columns) <= 10 {
			fmt.Printf("row %d, on rank %d: %2g\n", first+i, world.Rank(), row)
		}
	}
	if err := world.Barrier(); err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Printf("transposed %d x %d; every element is in its place\n", rows, columns)
	return nil
}

// transpose takes this rank's rows of a matrix, and returns its rows of the transpose.
func transpose(world *mpi.Comm, a []float64, rows, columns int) ([]float64, error) {
	size := world.Size()
	_, myRows := share(rows, world.Rank(), size)
	_, myColumns := share(columns, world.Rank(), size)
	b := make([]float64, myColumns*rows)

	// This is a column of b. With the extent of one number, each column begins one number after the last.
	number := datatype.Of[float64]()
	column := datatype.Resized(0, number.Size(), datatype.Vector(myColumns, 1, rows, number))

	dst, src := make([]mpi.Buffer, size), make([]mpi.Buffer, size)
	for peer := range size {
		first, count := share(columns, peer, size) // The peer gets this piece of each of our rows.
		src[peer] = datatype.View(a, first, 1, datatype.Vector(myRows, count, columns, number))

		first, count = share(rows, peer, size) // Its pieces become these columns of b.
		dst[peer] = datatype.View(b, first, count, column)
	}
	return b, world.Alltoallv(dst, src)
}

// share returns a rank's part of n things, which may be none.
func share(n, rank, size int) (first, count int) {
	first = n * rank / size
	return first, n*(rank+1)/size - first
}
