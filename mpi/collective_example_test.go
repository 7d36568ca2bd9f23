package mpi_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

// Each rank gives another number of values, so the ranks first tell each other their counts.
func ExampleComm_Allgatherv() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		mine := []int{7, 8, 9}[world.Rank()%3:]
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
		fmt.Println(all)
		return err
	})
	// Output: [7 8 9]
}

func ExampleNewOp() {
	type interval struct{ Lo, Hi float64 }
	hull := mpi.NewOp(func(a, b interval) interval { return interval{min(a.Lo, b.Lo), max(a.Hi, b.Hi)} }).Commutative()

	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		start := float64(world.Rank())
		all, err := mpi.AllreduceValue(world, interval{start, start + 1}, hull)
		fmt.Println(all)
		return err
	})
	// Output: {0 1}
}
