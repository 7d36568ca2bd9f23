package mpigob_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func Example() {
	type task struct {
		Name    string
		Options map[string]int
	}
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return mpigob.Send(world, task{"render", map[string]int{"frames": 24}}, 1, 0)
		}
		got, status, err := mpigob.Recv[task](world, 0, 0)
		fmt.Println(got, "from", status.Source)
		return err
	})
	// Output: {render map[frames:24]} from 0
}

// The other ranks need not know how long the value is.
func ExampleBcast() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		var files []string
		if world.Rank() == 0 {
			files = []string{"north.csv", "south.csv"}
		}
		files, err := mpigob.Bcast(world, files, 0)
		if err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "reads", files[world.Rank()])
		return nil
	})
	// Unordered output:
	// rank 0 reads north.csv
	// rank 1 reads south.csv
}

func ExampleGather() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		words, err := mpigob.Gather(world, strings.Repeat("la", world.Rank()+1), 0)
		if world.Rank() == 0 {
			fmt.Println(words)
		}
		return err
	})
	// Output: [la lala lalala]
}
