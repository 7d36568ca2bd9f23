// Shmem-alloc allocates and frees ever longer symmetric slices. Each PE marks that of the next PE, and
// checks its own. The last slice fits the default heap only because freed memory is used again.
//
//	go run ./cmd/oshrun -np 4 ./examples/shmem-alloc
package main

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/shmem"
)

func main() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		for _, mib := range []int{1, 16, 128, 250} {
			if err := markEnds(world, mib<<20/8); err != nil {
				return err
			}
			if world.Me() == 0 {
				fmt.Printf("%d MiB on each of %d PEs\n", mib, world.Size())
			}
		}
		return nil
	})
}

// markEnds touches only two elements, so the slice costs two pages, however long it is.
func markEnds(world *shmem.World, n int) error {
	s, err := shmem.Alloc[int64](world, n)
	if err != nil {
		return err
	}
	next := (world.Me() + 1) % world.Size()
	ends := make([]int64, 2)
	if err := s.GetStrided(ends, next, 0, n-1); err != nil {
		return err
	}
	if ends[0] != 0 || ends[1] != 0 {
		return fmt.Errorf("a new slice has %v at its ends", ends)
	}

	if err := s.PutStrided([]int64{-1, int64(next)}, next, 0, n-1); err != nil {
		return err
	}
	if err := world.Barrier(); err != nil {
		return err
	}
	if mine := s.Local(); mine[0] != -1 || mine[n-1] != int64(world.Me()) {
		return fmt.Errorf("the slice has %d and %d at its ends", mine[0], mine[n-1])
	}
	return s.Free()
}
