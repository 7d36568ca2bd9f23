package launcher

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

var errCause = errors.New("the real cause")

// deferred fails on rank 1, as "deferred HOW CALL" says, under a deferred call that waits for all ranks.
//
//nolint:errcheck // A plain defer is what is tested.
func deferred() {
	how, call := os.Args[1], os.Args[2]
	body := func(_ context.Context, world *mpi.Comm) error {
		switch call {
		case "Window.Free":
			defer value(mpi.AllocWindow[int](world, 1)).Free()
		case "World.Close":
			defer value(shmem.Open(world)).Close()
		case "Sym.Free":
			defer value(shmem.Alloc[int](value(shmem.Open(world)), 1)).Free()
		}
		switch {
		case world.Rank() == 1 && how == "panic":
			panic(errCause)
		case world.Rank() == 1:
			return errCause
		case world.Rank() == 2 && call == "Window.Free": // It gives up too, but is not the cause.
			return nil
		case how == "panic" && call != "closure": // Nobody notices that rank 1 is missing.
			time.Sleep(time.Hour)
		case call == "Finalize": // Ranks 0 and 2 wait for each other.
			return errOf(world.Recv(mpi.Buffer{}, 2-world.Rank(), 0))
		}
		return world.Barrier()
	}
	if strings.Contains(call, ".") {
		mpi.Main(body)
		return
	}
	err := func() error {
		s := value(mpi.Init())
		if call == "closure" {
			defer func() { log.Print(s.Finalize()) }()
		} else {
			defer s.Finalize()
		}
		return body(context.Background(), s.World())
	}()
	if err != nil {
		log.Fatal(err)
	}
}

// recovers has rank 1 recover, and leave from within its handler, well before the others.
func recovers() {
	s := value(mpi.Init())
	window := value(mpi.AllocWindow[int](s.World(), 1))
	defer func() {
		fmt.Println(recover(), window.Free(), s.Finalize())
	}()
	if s.World().Rank() == 1 {
		panic(errCause)
	}
	time.Sleep(2 * time.Second)
}

// slowToRelease keeps the others in Free and in Finalize for longer than a deadlock takes to be found.
func slowToRelease() {
	s := value(mpi.Init())
	defer func() { must(s.Finalize()) }()
	world := s.World()
	window := value(mpi.AllocWindow[int](world, 1))
	defer func() { must(window.Free()) }()
	const long = 8 * time.Second
	switch {
	case world.Rank() != 1:
	case os.Args[1] == "deadline":
		ctx, stop := context.WithTimeout(context.Background(), long)
		defer stop()
		_, _ = world.Probe(ctx, 0, 0)
	default:
		for began := time.Now(); time.Since(began) < long; time.Sleep(time.Millisecond) {
			_, _, _ = world.Iprobe(0, 0)
		}
	}
}

// orphaned waits for any rank at all, or with a context that nobody is left to cancel.
func orphaned(ctx context.Context, world *mpi.Comm) error {
	flag := value(shmem.Alloc[int](value(shmem.Open(world)), 1))
	switch {
	case world.Rank() > 0:
		return nil
	case os.Args[1] == "AnySource":
		return errOf(world.Recv(mpi.Buffer{}, mpi.AnySource, 0))
	case os.Args[1] == "ownSend":
		go func() {
			time.Sleep(6 * time.Second)
			must(world.Send(mpi.Buffer{}, 0, 0))
		}()
		return errOf(world.Recv(mpi.Buffer{}, mpi.AnySource, 0))
	case os.Args[1] == "WaitUntil":
		return errOf(shmem.WaitUntil(ctx, flag, 0, func(v int) bool { return v != 0 }))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return errOf(world.Probe(ctx, 1, 0))
}

// All the jobs wait at once, as each takes seconds by design.
func TestAFailureUnderDeferIsShown(t *testing.T) {
	testenv.NeedTime(t, "waits for seconds")
	t.Parallel()
	var checks []func()
	job := func(ranks int, args []string, check func(testjob.Result)) {
		args[0] = testjob.Program(t, args[0])
		j := slots(ranks).command(args...).Start(t)
		checks = append(checks, func() { check(j.Wait()) })
	}
	for _, call := range []string{"Finalize", "Window.Free", "World.Close", "Sym.Free"} {
		job(3, []string{"deferred", "panic", call}, func(r testjob.Result) { r.Exits(2, "panic: the real cause", "mpirun: rank 1 on") })
		if call != "Finalize" {
			job(4, []string{"deferred", "error", call}, func(r testjob.Result) {
				r.Exits(1, "rank 1 on localhost aborted the job with status 1: the real cause")
			})
		}
	}
	shown := func(r testjob.Result) {
		require.NotZero(t, r.Status, r)
		require.Contains(t, r.Stderr, "the real cause")
	}
	job(3, []string{"deferred", "panic", "closure"}, shown)
	job(3, []string{"deferred", "error", "closure"}, shown)
	job(3, []string{"deferred", "error", "Finalize"}, shown)

	job(2, []string{"recovers"}, func(r testjob.Result) {
		require.Equal(t, []string{"<nil> <nil> <nil>", "the real cause <nil> <nil>"}, r.OK().Lines())
	})
	for _, why := range []string{"deadline", "polling"} {
		job(3, []string{"slowToRelease", why}, func(r testjob.Result) { require.Empty(t, r.OK().Stderr, "a healthy job draws no notice") })
	}
	for _, wait := range []string{"AnySource", "WaitUntil", "Probe"} {
		job(3, []string{"orphaned", wait}, func(r testjob.Result) { r.Exits(1, wait, "called Finalize") })
	}
	job(3, []string{"impatient", "ownSend"}, func(r testjob.Result) {
		r.Exits(0, "rank 0 waits in Recv from AnySource, tag 0, on the world, but the ranks that it waits for have called Finalize")
	})
	job(2, []string{"servesAfterAPause"}, func(r testjob.Result) { r.OK() })
	job(2, []string{"leavesADoneChannel"}, func(r testjob.Result) { r.Exits(1, "rank 1 has called Finalize") })
	for _, check := range checks {
		check()
	}
}
