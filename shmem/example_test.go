package shmem_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// Each PE writes to the next. Without a launcher there is one PE, which is its own neighbor.
func Example() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		inbox, err := shmem.Alloc[float64](world, 4)
		if err != nil {
			return err
		}
		if err := inbox.Put([]float64{1.5, 2.5}, (world.Me()+1)%world.Size(), 1); err != nil {
			return err
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		fmt.Println(inbox.Local())
		return nil
	})
	// Output: [0 1.5 2.5 0]
}

// A counter on PE 0 deals out work.
func ExampleFetchOp() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		next, err := shmem.Alloc[int](world, 1)
		if err != nil {
			return err
		}
		for {
			task, err := shmem.FetchOp(next, 1, 0, 0, mpi.Sum)
			if err != nil || task >= 2 {
				return err
			}
			fmt.Println("PE", world.Me(), "does task", task)
		}
	})
	// Output:
	// PE 0 does task 0
	// PE 0 does task 1
}

func ExampleTeam_SplitStrided() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		even, err := world.SplitStrided(0, 2, (world.Size()+1)/2)
		if even == nil { // an odd PE, or an error
			return err
		}
		fmt.Println("PE", world.Me(), "is number", even.Me(), "of the even ones")
		return even.Free()
	})
	// Output: PE 0 is number 0 of the even ones
}
