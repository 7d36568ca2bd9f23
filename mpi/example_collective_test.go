package mpi_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// All ranks call Bcast, the receivers too, each with a buffer of the full size.
func ExampleComm_Bcast() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		sizes := make([]int, 2)
		if world.Rank() == 0 {
			sizes = []int{640, 400}
		}
		err := world.Bcast(mpi.Slice(sizes), 0)
		fmt.Println("rank", world.Rank(), "has", sizes)
		return err
	})
	// Unordered output:
	// rank 0 has [640 400]
	// rank 1 has [640 400]
}

// Rank 0 deals numbers out, each rank squares its own, and rank 0 collects them.
func ExampleComm_Scatter() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		var all []int // only the root needs it
		if world.Rank() == 0 {
			all = []int{1, 2, 3, 4, 5, 6}
		}
		mine := make([]int, 2)
		if err := world.Scatter(mpi.Slice(mine), mpi.Slice(all), 0); err != nil {
			return err
		}
		for i := range mine {
			mine[i] *= mine[i]
		}
		err := world.Gather(mpi.Slice(all), mpi.Slice(mine), 0)
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [1 4 9 16 25 36]
}

// Each rank gives another number of values, so the ranks first tell each other their counts.
func ExampleComm_Allgatherv() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		mine := slices.Repeat([]int{world.Rank()}, world.Rank()+1)
		counts, err := mpi.AllgatherValue(world, len(mine))
		if err != nil {
			return err
		}
		total := 0
		for _, count := range counts {
			total += count
		}
		all := make([]int, total)
		err = world.Allgatherv(mpi.Slice(all).Split(counts...), mpi.Slice(mine))
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [0 1 1 2 2 2]
}

func ExampleComm_Alltoall() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		tens := 10 * (world.Rank() + 1)
		row := []int{tens, tens + 1, tens + 2} // element i is for rank i
		err := world.Alltoall(mpi.Slice(row), mpi.Slice(row))
		fmt.Println("rank", world.Rank(), "has", row)
		return err
	})
	// Unordered output:
	// rank 0 has [10 20 30]
	// rank 1 has [11 21 31]
	// rank 2 has [12 22 32]
}

// The same buffer twice is MPI_IN_PLACE.
func ExampleComm_Allreduce() {
	mpitest.Main(4, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 4
		values := []int{1, world.Rank()}
		err := world.Allreduce(mpi.Slice(values), mpi.Slice(values), mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println(values)
		}
		return err
	})
	// Output: [4 6]
}

func ExampleComm_Iallreduce() {
	mpitest.Main(4, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 4
		mine, largest := world.Rank(), 0
		request := world.Iallreduce(mpi.Ptr(&largest), mpi.Ptr(&mine), mpi.Max)
		// Work that leaves both variables alone goes here.
		_, err := request.Wait()
		if world.Rank() == 0 {
			fmt.Println(largest)
		}
		return err
	})
	// Output: 3
}

// Each rank learns where its items begin among those of all.
func ExampleComm_Exscan() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		count, offset := []int{5, 2, 4}[world.Rank()], 0
		err := world.Exscan(mpi.Ptr(&offset), mpi.Ptr(&count), mpi.Sum)
		fmt.Println("rank", world.Rank(), "begins at", offset)
		return err
	})
	// Unordered output:
	// rank 0 begins at 0
	// rank 1 begins at 5
	// rank 2 begins at 7
}

func ExampleLoc() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		cost := []float64{2.5, 0.5, 1.5}[world.Rank()]
		best, err := mpi.AllreduceValue(world, mpi.Loc[float64]{Value: cost, Index: world.Rank()}, mpi.MinLoc)
		if world.Rank() == 0 {
			fmt.Println("rank", best.Index, "has the least:", best.Value)
		}
		return err
	})
	// Output: rank 1 has the least: 0.5
}

func ExampleNewOp() {
	type interval struct{ Lo, Hi float64 }
	hull := mpi.NewOp(func(a, b interval) interval { return interval{min(a.Lo, b.Lo), max(a.Hi, b.Hi)} }).Commutative()

	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		start := float64(world.Rank())
		all, err := mpi.AllreduceValue(world, interval{start, start + 0.5}, hull)
		if world.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: {0 2.5}
}
