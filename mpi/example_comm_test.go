package mpi_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// The even ranks and the odd ones each get a communicator.
func ExampleComm_Split() {
	mpitest.Main(5, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 5
		half, err := world.Split(world.Rank()%2, world.Rank())
		if err != nil {
			return err
		}
		members, err := mpi.AllgatherValue(half, world.Rank())
		if err != nil {
			return err
		}
		if half.Rank() == 0 {
			fmt.Println(members)
		}
		return half.Free()
	})
	// Unordered output:
	// [0 2 4]
	// [1 3]
}

// A library keeps a Dup, so that its messages never meet its caller's.
func ExampleComm_Dup() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		private, err := world.Dup()
		if err != nil {
			return err
		}
		defer func() { _ = private.Free() }()
		if world.Rank() == 0 {
			return mpi.WaitAll(private.Isend(mpi.Slice([]byte("library")), 1, 0), world.Isend(mpi.Slice([]byte("caller")), 1, 0))
		}
		for _, c := range []*mpi.Comm{world, private} {
			text, _, err := mpi.RecvAppend[byte](c, nil, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			fmt.Printf("%s\n", text)
		}
		return nil
	})
	// Output:
	// caller
	// library
}

func ExampleComm_Create() {
	mpitest.Main(4, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 4
		pair, err := world.Create([]int{3, 1}, 0)
		if pair == nil { // another rank, or an error
			return err
		}
		fmt.Println("rank", world.Rank(), "is number", pair.Rank(), "of the pair")
		return pair.Free()
	})
	// Unordered output:
	// rank 3 is number 0 of the pair
	// rank 1 is number 1 of the pair
}

func ExampleDims() {
	fmt.Println(mpi.Dims(24, 0, 0, 2))
	// Output: [4 3 2] <nil>
}

// In a grid of 2 x 3 that wraps round, each rank passes its number to the right.
func ExampleCart() {
	mpitest.Main(6, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 6
		grid, err := world.CreateCart([]int{2, 3}, []bool{true, true})
		if err != nil {
			return err
		}
		left, right, err := grid.Shift(1, 1)
		if err != nil {
			return err
		}
		number := grid.Rank()
		if _, err := grid.Sendrecv(mpi.Ptr(&number), left, 0, mpi.Ptr(&number), right, 0); err != nil {
			return err
		}
		all, err := mpi.AllgatherValue(grid.Comm, number)
		if err != nil {
			return err
		}
		if grid.Rank() == 0 {
			fmt.Println(all[:3])
			fmt.Println(all[3:])
		}
		return grid.Free()
	})
	// Output:
	// [2 0 1]
	// [5 3 4]
}

// Each rank hears from its neighbours in a chain.
func ExampleGraph() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		neighbours := [][]int{{1}, {0, 2}, {1}}[world.Rank()]
		chain, err := world.CreateGraph(neighbours, neighbours)
		if err != nil {
			return err
		}
		mine, theirs := 100+chain.Rank(), make([]int, len(neighbours))
		if err := chain.NeighborAllgather(mpi.Slice(theirs), mpi.Ptr(&mine)); err != nil {
			return err
		}
		fmt.Println("rank", chain.Rank(), "hears", theirs)
		return chain.Free()
	})
	// Unordered output:
	// rank 0 hears [101]
	// rank 1 hears [100 102]
	// rank 2 hears [101]
}
