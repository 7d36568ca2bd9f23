package launcher

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// Each message must say what has happened and what to do.
func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		line           string
		status         int
		happened, todo string
	}{
		{"./one-to-other", 1, "Send to 1, tag 0: invalid rank", "this job has one rank: start more with mpirun -np N"},
		{"mpirun -np 1 ./one-to-other", 1, "Send to 1, tag 0: invalid rank", "start more with mpirun -np N"},

		{"mpirun -np 2 ./short-buffer", 1, "800 bytes for a buffer of 80", "or use RecvAppend"},
		{"mpirun -np 2 ./only-room", 1, "800 bytes for a buffer of 0", "its len counts, not its cap"},
		{"mpirun -np 2 ./empty-bcast", 1, "Bcast: ranks disagree about sizes", "every rank must size its buffer before the call"},
		{"mpirun -np 2 ./short-gather", 1, "dst has 16 bytes for each of 2 ranks, but src has 32", "make dst Size() times as long as src"},

		{"mpirun -np 2 ./strings", 1, "the element has type string, which holds pointers", "use a []byte, or send it with package mpigob"},
		{"mpirun -np 2 ./rows", 1, "the element has type []float64", "use Slice on one flat slice"},
		{"mpirun -np 2 ./ptr-to-slice", 1, "the element has type []int", "use Slice on one flat slice"},
		{"mpirun -np 2 ./maps", 1, "the element has type map[int]int", "send it with package mpigob"},
		{"mpirun -np 2 ./pointers", 1, "particle.Name has type string", "send it with package mpigob"},

		{"mpirun -np 2 ./wrong-tag", 1, "rank 0 has called Finalize", "a message with tag 7 is there, and a Recv needs a send with its tag"},
		{"mpirun -np 2 ./root-only-reduce", 1, "rank 1 has called Finalize", "a collective needs every rank to call it"},
		{"mpirun -np 2 ./no-finalize", 1, "exited without calling Finalize", "call it before the program ends, or use mpi.Main"},
		{"mpirun -np 2 ./after-finalize", 1, "Barrier: already closed: Finalize has been called", "make it the last MPI call"},
		{"mpirun -np 2 ./init-twice", 1, "has joined its job before", "keep the first session"},

		{"mpirun -np 2 --mca mpi_check 1 ./other-type", 1, "sent 16 bytes of int, but the buffer holds float64", "use one element type at both ends"},
		{"mpirun -np 2 --mca mpi_check 1 ./no-wait", 1, "unfinished: Irecv from", "Wait for every request"},

		{"mpirun -np 2 ./unbuilt", 127, "unbuilt: no such file", "name a built program, a Go file or a package's folder"},
		{"mpirun 2 ./hello", 127, "2: not found in PATH", "after the options, name a built program"},
		{"mpirun ./hello -np 3", 0, "-np comes after ./hello, so it goes to that program", "put mpirun's options first"},
		{"mpirun -np 2 --mca mpi_chek 1 ./hello", 0, "unknown parameter mpi_chek", "did you mean mpi_check?"},
		{"mpirun -np 2 --mca btl tpc,self ./hello", 1, `no btl component is named "tpc"`, "did you mean tcp?"},

		// This variable is how a rank knows that Open MPI's mpirun has started it.
		{"env OMPI_COMM_WORLD_SIZE=2 ./hello", 1, "one of 2 ranks by Open MPI's mpirun", "use Starling's mpirun"},
	} {
		t.Run(tc.line, func(t *testing.T) {
			testenv.OneIn(t, 3)
			t.Parallel()
			t.Log(typed(t, tc.line).Run(t).Exits(tc.status, tc.happened, tc.todo).Stderr)
		})
	}
}

// beginnersPrograms are what beginners write. Most are for two ranks.
var beginnersPrograms = map[string]func(){
	"slow-sender": inMain(func(_ context.Context, world *mpi.Comm) error { // This is no mistake: both ranks wait, but a goroutine is at work.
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
