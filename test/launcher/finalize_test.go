package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// resources lists the sockets, epoll sets and shared memory that this process holds.
func resources() (held []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil {
			held = append(held, target)
		}
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "memfd:") {
			held = append(held, line)
		}
	}
	return held
}

// tidy uses a session, leaves work unfinished, and prints what Finalize has left behind.
func tidy() {
	r, w, err := os.Pipe() // This makes the runtime open its own poller.
	must(errors.Join(err, r.Close(), w.Close()))
	before := map[string]int{}
	for _, resource := range resources() {
		before[resource]++
	}

	s := value(mpi.Init())
	world := s.World()
	c := value(world.Dup())
	data := make([]byte, world.Size()<<18)
	for range 100 {
		must(c.Barrier())
	}
	must(mpi.WaitAll(c.Ialltoall(mpi.Slice(data), mpi.Slice(data))))
	unfinished := []mpi.Request{world.Irecv(mpi.Slice(data), mpi.AnySource, 1)}
	if world.Rank() == 0 {
		unfinished = append(unfinished, c.Ibarrier(), world.Issend(mpi.Buffer{}, 1, 2))
	}
	done := unfinished[0].Done()
	must(s.Finalize())

	<-done
	errs := []error{world.Send(mpi.Buffer{}, 0, 0), c.Barrier(), s.Finalize()}
	for _, r := range unfinished {
		errs = append(errs, mpi.WaitAll(r))
	}
	for _, err := range errs {
		if !errors.Is(err, mpi.ErrClosed) {
			fmt.Println("not ErrClosed:", err)
		}
	}
	must(goleak.Find())
	for _, resource := range resources() {
		if before[resource]--; before[resource] < 0 {
			fmt.Println("left:", resource)
		}
	}
	fmt.Println("done")
}

func TestNothingOutlivesFinalize(t *testing.T) {
	onEach(t, testfabric.Sample(t, testfabric.AsProcesses()), func(t *testing.T, ranks func(int) layout) {
		result := ranks(3).run(t, testjob.Program(t, "tidy")).OK()
		require.Equal(t, []string{"done", "done", "done"}, result.Lines())
	})
}

// survivors lets the last rank die while the others wait in different ways.
func survivors() {
	signal.Ignore(syscall.SIGTERM)
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		must(world.Barrier())
		var err error
		switch world.Rank() {
		case 0:
			must(world.Send(mpi.Buffer{}, 2, 0))
			err = world.Send(mpi.Slice(make([]byte, 1<<20)), 2, 1)
		case 1:
			must(world.Send(mpi.Buffer{}, 2, 0))
			_, err = world.Probe(ctx, mpi.AnySource, 0)
		case 2:
			for range 2 {
				must(errOf(world.Recv(mpi.Buffer{}, mpi.AnySource, 0)))
			}
			must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			runtime.Goexit()
		}
		<-ctx.Done()
		fmt.Println(errors.Is(err, mpi.ErrPeerLost), errors.Is(world.Barrier(), mpi.ErrPeerLost), errors.Is(context.Cause(ctx), mpi.ErrPeerLost))
		return err
	})
}

func TestSurvivorsHearOfADeath(t *testing.T) {
	onEach(t, testfabric.Sample(t, testfabric.AsProcesses()), func(t *testing.T, ranks func(int) layout) {
		result := ranks(3).run(t, testjob.Program(t, "survivors")).Exits(128+9, "rank 2")
		require.Equal(t, []string{"true true true", "true true true"}, result.Lines())
	})
}
