package mpi_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

// Without a launcher, as here, a job has one rank.
func Example() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		mine := []float64{float64(world.Rank()) + 0.5}
		all := make([]float64, world.Size())
		if err := world.Allgather(mpi.Slice(all), mpi.Slice(mine)); err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(world, mine[0], mpi.Sum)
		fmt.Println(all, sum)
		return err
	})
	// Output: [0.5] 0.5
}

// Each rank passes a value to the next, round a ring.
func ExampleComm_Sendrecv() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		value := 100 + world.Rank()
		status, err := world.Sendrecv(mpi.Ptr(&value), previous, 0, mpi.Ptr(&value), next, 0)
		fmt.Println(value, "from", status.Source)
		return err
	})
	// Output: 100 from 0
}

func ExampleRecvAppend() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		sending := world.Isend(mpi.Slice([]int32{2, 3, 5}), world.Rank(), 0)
		primes, _, err := mpi.RecvAppend[int32](world, nil, mpi.AnySource, 0)
		if err != nil {
			return err
		}
		fmt.Println(primes)
		return mpi.WaitAll(sending)
	})
	// Output: [2 3 5]
}

func ExampleDims() {
	fmt.Println(mpi.Dims(24, 0, 0, 2))
	// Output: [4 3 2] <nil>
}
