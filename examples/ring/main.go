// Ring passes a token from each rank to the next, round and round, and times a hop.
//
//	go run ./cmd/mpirun -np 4 ./examples/ring -laps 1000
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

const tag = 0 // A receive takes only messages with its tag. One kind of message needs only one.

var laps = flag.Int("laps", 1000, "times that the token goes round")

func main() {
	flag.Parse()
	mpi.Main(ring)
}

func ring(_ context.Context, world *mpi.Comm) error {
	if *laps < 1 {
		return fmt.Errorf("-laps is %d: give 1 or more", *laps)
	}
	hops, start := 0, time.Now()
	for range *laps {
		if err := pass(world, &hops); err != nil {
			return err
		}
	}
	if world.Rank() != 0 {
		return nil
	}
	if want := *laps * world.Size(); hops != want {
		return fmt.Errorf("the token made %d hops, not %d", hops, want)
	}
	fmt.Printf("the token made %d hops, in %v each\n", hops, time.Since(start)/time.Duration(hops))
	return nil
}

// pass is one rank's part in a lap. The token is the count of its own hops.
func pass(world *mpi.Comm, token *int) error {
	rank, size := world.Rank(), world.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size
	buf := mpi.Ptr(token)

	// Someone must send first, or all would wait for ever. Sendrecv sends and receives at once, so
	// it is right even for a rank that is its own neighbour.
	if rank == 0 {
		*token++
		_, err := world.Sendrecv(buf, previous, tag, buf, next, tag)
		return err
	}
	if _, err := world.Recv(buf, previous, tag); err != nil {
		return err
	}
	*token++
	return world.Send(buf, next, tag)
}
