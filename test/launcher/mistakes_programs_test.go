package launcher

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

// beginnersPrograms are what beginners write. Most are for two ranks.
var beginnersPrograms = map[string]func(){
	"slow-sender": inMain(func(_ context.Context, world *mpi.Comm) error { // no mistake: both ranks wait, but a goroutine is at work
		sent := make(chan error, 1)
		go func() {
			time.Sleep(500 * time.Millisecond)
			sent <- world.Send(mpi.Slice([]int{1}), 1-world.Rank(), 0)
		}()
		return errors.Join(recv(world, make([]int, 1), 1-world.Rank()), <-sent)
	}),
	"recv-first": inMain(func(_ context.Context, world *mpi.Comm) error {
		return recv(world, make([]int, 1), 1-world.Rank())
	}),
	"send-first": inMain(func(_ context.Context, world *mpi.Comm) error {
		data := make([]float64, 1<<20)
		if err := world.Send(mpi.Slice(data), 1-world.Rank(), 0); err != nil {
			return err
		}
		return recv(world, data, 1-world.Rank())
	}),
	"wrong-tag": inMain(func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return world.Send(mpi.Slice([]int{1}), 1, 7)
		}
		return recv(world, make([]int, 1), 0)
	}),
	"root-only-bcast": inMain(func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return errors.Join(world.Bcast(mpi.Slice([]int{1}), 0), recv(world, make([]int, 1), 1))
		}
		return recv(world, make([]int, 1), 0)
	}),
	"root-only-reduce": inMain(func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() != 0 {
			return nil
		}
		sum, err := mpi.AllreduceValue(world, 1, mpi.Sum)
		fmt.Println(sum)
		return err
	}),
	"short-gather": inMain(func(_ context.Context, world *mpi.Comm) error {
		return world.Gather(mpi.Slice(make([]int, 4)), mpi.Slice(make([]int, 4)), 0)
	}),
	"empty-bcast": inMain(func(_ context.Context, world *mpi.Comm) error {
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
	"ptr-to-slice": inMain(func(_ context.Context, world *mpi.Comm) error {
		data := []int{1}
		return world.Bcast(mpi.Ptr(&data), 0)
	}),
	"no-wait": inMain(func(_ context.Context, world *mpi.Comm) error {
		world.Irecv(mpi.Slice(make([]int, 1)), 1-world.Rank(), 0)
		return nil
	}),
	"no-finalize": func() { value(mpi.Init()) },
	"init-twice": func() {
		value(mpi.Init())
		log.Fatal(errOf(mpi.Init()))
	},
	"after-finalize": func() {
		s := value(mpi.Init())
		must(s.Finalize())
		log.Fatal(s.World().Barrier())
	},
}

type particle struct {
	Mass float64
	Name string
}

// transfer sends src from rank 0 to rank 1's dst.
func transfer[D, S any](dst []D, src []S) func() {
	return inMain(func(_ context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			return world.Send(mpi.Slice(src), 1, 0)
		}
		return recv(world, dst, 0)
	})
}

func recv[T any](world *mpi.Comm, dst []T, from int) error {
	return errOf(world.Recv(mpi.Slice(dst), from, 0))
}
