package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func ExampleComm_Send() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		const tag = 7
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]float64{1.5, 2.5}), 1, tag)
		}
		room := make([]float64, 10) // a message may be shorter than its buffer
		status, err := world.Recv(mpi.Slice(room), 0, tag)
		if err != nil {
			return err
		}
		fmt.Println(room[:status.Count])
		return nil
	})
	// Output: [1.5 2.5]
}

// Rank 0 takes messages as they come, and the Status says whose each is.
func ExampleComm_Recv() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		square := world.Rank() * world.Rank()
		if world.Rank() != 0 {
			return world.Send(mpi.Ptr(&square), 0, 0)
		}
		for range world.Size() - 1 {
			status, err := world.Recv(mpi.Ptr(&square), mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			fmt.Println(square, "from", status.Source)
		}
		return nil
	})
	// Unordered output:
	// 1 from 1
	// 4 from 2
}

// Each rank passes a value to the next, round a ring.
func ExampleComm_Sendrecv() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		rank, size := world.Rank(), world.Size()
		value := 100 + rank
		_, err := world.Sendrecv(mpi.Ptr(&value), (rank+size-1)%size, 0, mpi.Ptr(&value), (rank+1)%size, 0)
		fmt.Println("rank", rank, "has", value)
		return err
	})
	// Unordered output:
	// rank 0 has 102
	// rank 1 has 100
	// rank 2 has 101
}

func ExampleRecvAppend() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]byte("of any length")), 1, 0)
		}
		text, _, err := mpi.RecvAppend[byte](world, nil, 0, 0)
		fmt.Printf("%s\n", text)
		return err
	})
	// Output: of any length
}

func ExampleComm_Probe() {
	mpitest.Main(2, func(ctx context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]int32{2, 3, 5}), 1, 9)
		}
		status, err := world.Probe(ctx, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		primes := make([]int32, mpi.CountOf[int32](status))
		_, err = world.Recv(mpi.Slice(primes), status.Source, status.Tag)
		fmt.Println(primes, "with tag", status.Tag)
		return err
	})
	// Output: [2 3 5] with tag 9
}

// Mprobe takes the message, so no other goroutine can receive it first.
func ExampleComm_Mprobe() {
	mpitest.Main(2, func(ctx context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]int32{2, 3, 5}), 1, 0)
		}
		message, err := world.Mprobe(ctx, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		primes, err := mpi.AppendMessage[int32](nil, message)
		fmt.Println(primes, "from", message.Source)
		return err
	})
	// Output: [2 3 5] from 0
}

// Two ranks swap values, and are free to compute meanwhile.
func ExampleWaitAll() {
	mpitest.Main(2, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 2
		other := 1 - world.Rank()
		mine, theirs := 10+world.Rank(), 0
		receiving := world.Irecv(mpi.Ptr(&theirs), other, 0)
		sending := world.Isend(mpi.Ptr(&mine), other, 0)
		// Work that leaves both variables alone goes here.
		err := mpi.WaitAll(receiving, sending)
		fmt.Println("rank", world.Rank(), "got", theirs)
		return err
	})
	// Unordered output:
	// rank 0 got 11
	// rank 1 got 10
}

func ExampleWaitAny() {
	mpitest.Main(3, func(_ context.Context, world *mpi.Comm) error { // mpi.Main, under mpirun -np 3
		if result := 10 * world.Rank(); world.Rank() != 0 {
			return world.Send(mpi.Ptr(&result), 0, 0)
		}
		results := make([]int, world.Size())
		requests := make([]mpi.Request, world.Size()) // the first stays zero, and is skipped
		for rank := 1; rank < world.Size(); rank++ {
			requests[rank] = world.Irecv(mpi.Ptr(&results[rank]), rank, 0)
		}
		for {
			rank, _, err := mpi.WaitAny(requests...)
			if err != nil || rank == mpi.Undefined {
				return err
			}
			fmt.Println(results[rank], "from", rank)
		}
	})
	// Unordered output:
	// 10 from 1
	// 20 from 2
}

// A receive with a time limit.
func ExampleRequest_Done() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		var value int
		request := world.Irecv(mpi.Ptr(&value), mpi.AnySource, 0)
		select {
		case <-request.Done():
		case <-time.After(time.Millisecond):
			request.Cancel()
		}
		_, err := request.Wait() // the message may have come just in time
		if errors.Is(err, mpi.ErrCanceled) {
			fmt.Println("nothing came")
			return nil
		}
		return err
	})
	// Output: nothing came
}
