package mistakes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

// programs are what beginners write. Most are for two ranks.
var programs = map[string]func(){
	"correct": job(func(world *mpi.Comm) error {
		fmt.Println("rank", world.Rank(), "of", world.Size())
		return nil
	}),
	"slow-sender": job(func(world *mpi.Comm) error { // no mistake: both ranks wait, but a goroutine is at work
		sent := make(chan error, 1)
		go func() {
			time.Sleep(500 * time.Millisecond)
			sent <- world.Send(mpi.Slice([]int{1}), 1-world.Rank(), 0)
		}()
		return errors.Join(recv(world, make([]int, 1), 1-world.Rank()), <-sent)
	}),
	"recv-first": job(func(world *mpi.Comm) error {
		return recv(world, make([]int, 1), 1-world.Rank())
	}),
	"send-first": job(func(world *mpi.Comm) error {
		data := make([]float64, 1<<20)
		if err := world.Send(mpi.Slice(data), 1-world.Rank(), 0); err != nil {
			return err
		}
		return recv(world, data, 1-world.Rank())
	}),
	"wrong-tag": job(func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]int{1}), 1, 7)
		}
		return recv(world, make([]int, 1), 0)
	}),
	"root-only-bcast": job(func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return errors.Join(world.Bcast(mpi.Slice([]int{1}), 0), recv(world, make([]int, 1), 1))
		}
		return recv(world, make([]int, 1), 0)
	}),
	"root-only-reduce": job(func(world *mpi.Comm) error {
		if world.Rank() != 0 {
			return nil
		}
		sum, err := mpi.AllreduceValue(world, 1, mpi.Sum)
		fmt.Println(sum)
		return err
	}),
	"short-gather": job(func(world *mpi.Comm) error {
		return world.Gather(mpi.Slice(make([]int, 4)), mpi.Slice(make([]int, 4)), 0)
	}),
	"empty-bcast": job(func(world *mpi.Comm) error {
		var data []int
		if world.Rank() == 0 {
			data = []int{1, 2, 3}
		}
		return world.Bcast(mpi.Slice(data), 0)
	}),
	"one-to-other": transfer(make([]int, 1), make([]int, 1)),
	"short-buffer": transfer(make([]float64, 10), make([]float64, 100)),
	"only-room":    transfer(make([]float64, 0, 100), make([]float64, 100)),
	"other-type":   transfer(make([]float64, 2), []int{1, 2}),
	"strings":      transfer([]string{""}, []string{"hello"}),
	"rows":         transfer([][]float64{{0}}, [][]float64{{1}}),
	"maps":         transfer([]map[int]int{nil}, []map[int]int{{1: 2}}),
	"pointers":     transfer(make([]particle, 1), make([]particle, 1)),
	"ptr-to-slice": job(func(world *mpi.Comm) error {
		data := []int{1}
		return world.Bcast(mpi.Ptr(&data), 0)
	}),
	"no-wait": job(func(world *mpi.Comm) error {
		world.Irecv(mpi.Slice(make([]int, 1)), 1-world.Rank(), 0)
		return nil
	}),
	"no-finalize": func() { must(mpi.Init()) },
	"init-twice": func() {
		must(mpi.Init())
		must(mpi.Init())
	},
	"after-finalize": func() {
		s := must(mpi.Init())
		must(s, s.Finalize())
		must(s, s.World().Barrier())
	},
}

type particle struct {
	Mass float64
	Name string
}

func job(body func(world *mpi.Comm) error) func() {
	return func() { mpi.Main(func(_ context.Context, world *mpi.Comm) error { return body(world) }) }
}

// transfer sends src from rank 0 to rank 1's dst.
func transfer[D, S any](dst []D, src []S) func() {
	return job(func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return world.Send(mpi.Slice(src), 1, 0)
		}
		return recv(world, dst, 0)
	})
}

func recv[T any](world *mpi.Comm, dst []T, from int) error {
	_, err := world.Recv(mpi.Slice(dst), from, 0)
	return err
}

func must(s *mpi.Session, err error) *mpi.Session {
	if err != nil {
		log.Fatal(err)
	}
	return s
}
