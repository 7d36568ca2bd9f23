package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// Each rank writes into the slice of rank 0, which makes no call to receive.
func ExampleWindow() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		w, err := mpi.AllocWindow[int](world, world.Size())
		if err != nil {
			return err
		}
		if err := w.Put([]int{100 + world.Rank()}, 0, world.Rank()); err != nil {
			return err
		}
		if err := w.Fence(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free()
	})
	// Output: [100 101 102]
}

// Rank 0 reads from a slice that rank 1 already has.
func ExampleNewWindow() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		var table []float64
		if world.Rank() == 1 {
			table = []float64{0.5, 1.5, 2.5, 3.5}
		}
		w, err := mpi.NewWindow(world, table)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			part := make([]float64, 2)
			if err := w.Get(part, 1, 2); err != nil {
				return err
			}
			if err := w.Flush(1); err != nil {
				return err
			}
			fmt.Println(part)
		}
		return w.Free()
	})
	// Output: [2.5 3.5]
}

// A counter on rank 0 gives each ticket out once.
func ExampleWindow_FetchOp() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		counter, err := mpi.AllocWindow[int](world, 1)
		if err != nil {
			return err
		}
		ticket, err := counter.FetchOp(1, 0, 0, mpi.Sum)
		if err != nil {
			return err
		}
		fmt.Println("ticket", ticket)
		return counter.Free()
	})
	// Unordered output:
	// ticket 0
	// ticket 1
	// ticket 2
}

// The lock makes one step of a read, a change and a write.
func ExampleWindow_Lock() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		w, err := mpi.AllocWindow[int](world, 1)
		if err != nil {
			return err
		}
		if err := w.Lock(0); err != nil {
			return err
		}
		value := make([]int, 1)
		if err := errors.Join(w.Get(value, 0, 0), w.Flush(0)); err != nil {
			return err
		}
		value[0] = 10*value[0] + 7
		if err := errors.Join(w.Put(value, 0, 0), w.Unlock(0)); err != nil {
			return err
		}
		if err := w.Fence(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free()
	})
	// Output: [777]
}
