// Shmem-max finds the largest of all PEs' values, element by element, with a reduction.
//
//	go run ./cmd/oshrun -np 8 ./examples/shmem-max
package main

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

const length = 4

func main() { shmem.Main(findMaxima) }

// value scatters the maxima over the PEs.
func value(pe, i int) int { return (pe + 1) * (2*i + 3) % 17 }

func findMaxima(_ context.Context, world *shmem.World) error {
	values, err := shmem.Alloc[int](world, length)
	if err != nil {
		return err
	}
	mine := values.Local()
	for i := range mine {
		mine[i] = value(world.Me(), i)
	}
	if err := shmem.Reduce(world.Team, values, values, mpi.Max); err != nil {
		return err
	}

	for i, got := range mine {
		want := 0
		for pe := range world.Size() {
			want = max(want, value(pe, i))
		}
		if got != want {
			return fmt.Errorf("maximum %d is %d, not %d", i, got, want)
		}
	}
	fmt.Printf("PE %d of %d: maxima %v\n", world.Me(), world.Size(), mine)
	return nil
}
