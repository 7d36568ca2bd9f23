package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// Without a launcher, as here, a job has one rank. The examples that need more ranks call
// inprocess.Main where a program calls mpi.Main.
func Example() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(world, world.Rank()+1, mpi.Sum)
		fmt.Printf("rank %d of %d: the sum is %d\n", world.Rank(), world.Size(), sum)
		return err
	})
	// Output: rank 0 of 1: the sum is 1
}

func ExampleInit() {
	session, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ranks:", session.World().Size())
	if err := session.Finalize(); err != nil {
		log.Fatal(err)
	}
	// Output: ranks: 1
}

// With mpi_check, a receive that has another element type than its send is an error.
func ExampleWithParam() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		sent, received := 1, 0.0
		_, err := world.Sendrecv(mpi.Ptr(&received), world.Rank(), 0, mpi.Ptr(&sent), world.Rank(), 0)
		fmt.Println(errors.Is(err, mpi.ErrMismatch))
		return nil
	}, mpi.WithParam("mpi_check", "1"))
	// Output: true
}

func ExampleError() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return world.Send(mpi.Slice(make([]byte, 800)), 1, 7)
		}
		_, err := world.Recv(mpi.Slice(make([]byte, 80)), 0, 7)
		if e, ok := errors.AsType[*mpi.Error](err); ok {
			fmt.Println(e.Call, "from", e.Peer, "failed on rank", e.Rank)
		}
		fmt.Println("truncated:", errors.Is(err, mpi.ErrTruncated))
		return nil
	})
	// Output:
	// Recv from 0 failed on rank 1
	// truncated: true
}

// A struct of numbers travels as it is.
func ExampleSlice() {
	type particle struct {
		Position [2]float64
		Charge   int8
	}
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]particle{{[2]float64{1, 2}, -1}, {[2]float64{3, 4}, 1}}), 1, 0)
		}
		particles := make([]particle, 2)
		_, err := world.Recv(mpi.Slice(particles), 0, 0)
		fmt.Println(particles)
		return err
	})
	// Output: [{[1 2] -1} {[3 4] 1}]
}

// Package datatype describes other layouts. Here a column of a matrix arrives as a plain slice.
func ExampleBuffer() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			matrix := []int{
				11, 12, 13,
				21, 22, 23,
			}
			column := datatype.Vector(2, 1, 3, datatype.Of[int]())
			return world.Send(datatype.View(matrix, 1, 1, column), 1, 0)
		}
		second := make([]int, 2)
		_, err := world.Recv(mpi.Slice(second), 0, 0)
		fmt.Println(second)
		return err
	})
	// Output: [12 22]
}
