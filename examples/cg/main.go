// Cg solves a sparse system Ax = b by conjugate gradients, with A from a Matrix Market file.
//
//	go run ./cmd/mpirun -np 4 ./examples/cg examples/cg/plate.mtx
//
// A must be symmetric and positive definite; without a file it is that of plate.mtx. Rank 0 reads it
// and deals out its rows. b is made from a known x, so the answer can be checked.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/starling-mpi/starling/mpi"
)

//go:embed plate.mtx
var plate string

var tolerance = flag.Float64("tolerance", 1e-10, "stop when |b - Ax| is this share of |b|")

func main() {
	flag.Parse()
	mpi.Main(run)
}

func run(_ context.Context, world *mpi.Comm) (err error) {
	if flag.NArg() > 1 {
		return fmt.Errorf("give the options and then one file, not %q", flag.Args())
	}
	if !(*tolerance >= 1e-14 && *tolerance < 1) {
		return fmt.Errorf("-tolerance is %g: give at least 1e-14, and less than 1", *tolerance)
	}
	var entries []entry
	if world.Rank() == 0 {
		if entries, err = load(flag.Arg(0)); err != nil {
			return err // This ends the job, so the others do not wait for ever.
		}
	}
	a, err := distribute(world, entries)
	if err != nil {
		return err
	}

	want, b := a.newVector(), a.newVector()
	for i := range want {
		want[i] = math.Sin(float64(a.first + i + 1))
	}
	if err := a.multiply(b, want); err != nil {
		return err
	}
	x, iterations, err := solve(a, b, *tolerance)
	if err != nil {
		return err
	}

	worst := 0.0
	for i := range x {
		worst = max(worst, math.Abs(x[i]-want[i]))
	}
	if worst, err = mpi.AllreduceValue(world, worst, mpi.Max); err != nil || world.Rank() != 0 {
		return err
	}
	fmt.Printf("%d rows, %d entries: after %d iterations, the largest error in x is %.1e\n", a.size, len(entries), iterations, worst)
	return nil
}

func load(path string) ([]entry, error) {
	if path == "" {
		return readMatrix("plate.mtx", strings.NewReader(plate))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readMatrix(path, file)
}
