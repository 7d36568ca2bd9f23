// Hello has every rank say who and where it is, and then adds up the ranks' numbers.
//
//	go run ./cmd/mpirun -np 4 ./examples/hello
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/starling-mpi/starling/mpi"
)

func main() { mpi.Main(hello) }

// hello runs once in each process. An error from any of them ends the whole job.
func hello(_ context.Context, world *mpi.Comm) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	rank, size := world.Rank(), world.Size()
	fmt.Printf("hello from rank %d of %d on %s\n", rank, size, host)

	// This is a collective: all ranks call it, and all get the result.
	sum, err := mpi.AllreduceValue(world, rank, mpi.Sum)
	if err != nil {
		return err
	}
	if want := size * (size - 1) / 2; sum != want {
		return fmt.Errorf("the ranks add up to %d, not %d", sum, want)
	}
	if rank == 0 {
		fmt.Println("the ranks add up to", sum)
	}
	return nil
}
