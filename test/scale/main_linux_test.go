package scale_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){
		"census":   func() { mpi.Main(takeCensus) },
		"pingPong": func() { mpi.Main(pingPong) },
		"exchange": func() {
			mpi.Main(func(_ context.Context, world *mpi.Comm) error {
				if err := exchangeWithAll(world); err != nil {
					return err
				}
				fmt.Println("checked")
				return nil
			})
		},
	})
}

func pick(short, long int) int {
	if testenv.Long() {
		return long
	}
	return short
}

// exchangeWithAll has a message in flight between each two ranks, in both directions at once.
func exchangeWithAll(world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	sent, got := make([]int, size), make([]int, size)
	var requests []mpi.Request
	for peer := range size {
		sent[peer] = me*size + peer
		requests = append(requests, world.Irecv(mpi.Slice(got[peer:peer+1]), peer, 0), world.Isend(mpi.Slice(sent[peer:peer+1]), peer, 0))
	}
	for _, r := range requests {
		if _, err := r.Wait(); err != nil {
			return err
		}
	}
	for peer, value := range got {
		if value != peer*size+me {
			return fmt.Errorf("got %d from rank %d", value, peer)
		}
	}
	return nil
}

// passRound sends a number to each neighbour in a ring, and checks theirs.
func passRound(world *mpi.Comm) error {
	me, size := world.Rank(), world.Size()
	for _, step := range []int{1, size - 1} {
		from, got := (me+size-step)%size, []int{-1}
		arrival := world.Irecv(mpi.Slice(got), from, 1)
		if err := world.Send(mpi.Slice([]int{me}), (me+step)%size, 1); err != nil {
			return err
		}
		if _, err := arrival.Wait(); err != nil {
			return err
		}
		if !slices.Equal(got, []int{from}) {
			return fmt.Errorf("got %v from rank %d", got, from)
		}
	}
	return nil
}
