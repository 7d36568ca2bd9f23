package launcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// tick keeps a goroutine at work, so that nothing is concluded from a quiet program.
func tick() {
	go func() {
		for {
			time.Sleep(20 * time.Millisecond)
		}
	}()
}

// lostWaits are the blocking calls that rank 0 makes after rank 1 has left, each on a communicator of its own.
var lostWaits = map[string]func(ctx context.Context, c *mpi.Comm) error{
	"Recv":   func(_ context.Context, c *mpi.Comm) error { return errOf(c.Recv(mpi.Buffer{}, 1, mpi.AnyTag)) },
	"Ssend":  func(_ context.Context, c *mpi.Comm) error { return c.Ssend(mpi.Buffer{}, 1, 0) },
	"Send":   func(_ context.Context, c *mpi.Comm) error { return c.Send(mpi.Slice(make([]byte, 4<<20)), 1, 0) },
	"Probe":  func(ctx context.Context, c *mpi.Comm) error { return errOf(c.Probe(ctx, 1, 0)) },
	"Mprobe": func(_ context.Context, c *mpi.Comm) error { return errOf(c.Mprobe(context.Background(), 1, 0)) },
	"Sendrecv": func(_ context.Context, c *mpi.Comm) error {
		return errOf(c.Sendrecv(mpi.Buffer{}, 1, 0, mpi.Slice(make([]byte, 4<<20)), 1, 0))
	},
	"WaitAll": func(_ context.Context, c *mpi.Comm) error {
		requests := make([]mpi.Request, 100)
		for i := range requests {
			requests[i] = c.Irecv(mpi.Buffer{}, 1, i)
		}
		return mpi.WaitAll(requests...)
	},
	"WaitAny": func(_ context.Context, c *mpi.Comm) error {
		_, _, err := mpi.WaitAny(c.Irecv(mpi.Buffer{}, 1, 0), c.Ibarrier())
		return err
	},
	"FreedIrecv":    func(_ context.Context, c *mpi.Comm) error { return freeAndWait(c, c.Irecv(mpi.Buffer{}, 1, 0)) },
	"FreedIssend":   func(_ context.Context, c *mpi.Comm) error { return freeAndWait(c, c.Issend(mpi.Buffer{}, 1, 0)) },
	"FreedIbarrier": func(_ context.Context, c *mpi.Comm) error { return freeAndWait(c, c.Ibarrier()) },
	"Barrier":       func(_ context.Context, c *mpi.Comm) error { return c.Barrier() },
	"Ibarrier":      func(_ context.Context, c *mpi.Comm) error { return errOf(c.Ibarrier().Wait()) },
	"Allreduce": func(_ context.Context, c *mpi.Comm) error {
		return c.Allreduce(mpi.Slice(make([]int, 1<<18)), mpi.Slice(make([]int, 1<<18)), mpi.Sum)
	},
	"Dup":    func(_ context.Context, c *mpi.Comm) error { return errOf(c.Dup()) },
	"Create": func(_ context.Context, c *mpi.Comm) error { return errOf(c.Create([]int{0, 1}, 0)) },
	"Window": func(_ context.Context, c *mpi.Comm) error { return errOf(mpi.AllocWindow[int](c, 1)) },
}

func freeAndWait(c *mpi.Comm, r mpi.Request) error {
	must(c.Free())
	return errOf(r.Wait())
}

func waitsForTheDeparted(ctx context.Context, world *mpi.Comm) error {
	tick()
	comms := make([]*mpi.Comm, len(lostWaits))
	for i := range comms {
		comms[i] = value(world.Dup())
		for range 20 { // Shared memory takes over from messages after a few calls.
			must(comms[i].Barrier())
		}
	}
	window, pes := value(mpi.AllocWindow[int](world, 1)), value(shmem.Open(world))
	if world.Rank() == 1 {
		return nil
	}
	var calls sync.WaitGroup
	try := func(name string, call func() error) {
		calls.Go(func() {
			err := call()
			fmt.Println(name, errors.Is(err, mpi.ErrPeerLost), err)
		})
	}
	for name, call := range lostWaits {
		c := comms[0]
		comms = comms[1:]
		try(name, func() error { return call(ctx, c) })
	}
	try("Fence", window.Fence)
	try("shmem", pes.Barrier)
	calls.Wait()
	return ctx.Err()
}

// legalDeparture has rank 1 leave first, and the others do all that they still may.
func legalDeparture(ctx context.Context, world *mpi.Comm) error {
	const rounds = 1000
	long, speculative := make([]byte, 4<<20), value(world.Dup())
	window := value(mpi.AllocWindow[int](world, 1))
	switch world.Rank() {
	case 1:
		world.Isend(mpi.Slice(long), 0, 1)
		world.Irecv(mpi.Slice(make([]byte, len(long))), 0, 2)
		world.Ibarrier()
		for i := range rounds {
			world.Isend(mpi.Ptr(&i), 0, 0)
		}
		return nil
	case 2:
		must(errOf(world.Ibarrier().Wait()))
		must(errOf(world.Recv(mpi.Buffer{}, 0, 0)))
		time.Sleep(3 * longWait)
		return world.Send(mpi.Buffer{}, 0, 4)
	}
	must(errOf(world.Ibarrier().Wait()))
	if _, err := world.Recv(mpi.Buffer{}, 1, 9); !errors.Is(err, mpi.ErrPeerLost) { // From here on it is known to have left.
		return fmt.Errorf("a receive that nothing matches gave %w", err)
	}
	posted, barrier := world.Irecv(mpi.Buffer{}, 1, 3), speculative.Ibarrier()
	posted.Done()
	must(world.Send(mpi.Buffer{}, 2, 0))
	first, _, err := mpi.WaitAny(posted, barrier, world.Irecv(mpi.Buffer{}, 2, 4))
	must(err)
	deadline, stop := context.WithTimeout(ctx, 2*longWait)
	defer stop()
	timedOut := errors.Is(errOf(world.Probe(deadline, 1, 3)), context.DeadlineExceeded)
	fmt.Println(first, timedOut, posted.Test(), barrier.Test(), posted.Cancel())

	for i := range rounds {
		var got int
		if _, err := world.Recv(mpi.Ptr(&got), 1, 0); err != nil || got != i {
			return fmt.Errorf("message %d is %d: %w", i, got, err)
		}
	}
	must(errOf(world.Recv(mpi.Slice(long), 1, 1)))
	must(world.Send(mpi.Slice(long), 1, 2))
	must(window.Lock(1))
	must(window.Put([]int{7}, 1, 0))
	return window.Unlock(1)
}

// longWait is how long a rank waits before it asks whether its peer has left.
const longWait = 200 * time.Millisecond

// servesInFinalize leaves a goroutine of rank 0 to answer, slowly, while the rank is in Finalize.
func servesInFinalize(_ context.Context, world *mpi.Comm) error {
	if world.Rank() == 0 {
		go func() {
			for errOf(world.Recv(mpi.Buffer{}, mpi.AnySource, 0)) == nil {
				time.Sleep(4 * longWait)
				_ = world.Send(mpi.Buffer{}, 1, 0)
			}
		}()
		return nil
	}
	time.Sleep(5 * longWait)
	return errOf(world.Sendrecv(mpi.Buffer{}, 0, 0, mpi.Buffer{}, 0, 0))
}

// servesAfterAPause has its goroutine wait for so long that the rank is found stuck, just before it gets work.
func servesAfterAPause() {
	s := value(mpi.Init())
	defer func() { must(s.Finalize()) }()
	world := s.World()
	if world.Rank() == 0 {
		go func() {
			must(errOf(world.Recv(mpi.Buffer{}, 1, 0)))
			time.Sleep(8 * longWait)
			must(world.Send(mpi.Buffer{}, 1, 0))
		}()
		return
	}
	time.Sleep(5500 * time.Millisecond)
	must(errOf(world.Sendrecv(mpi.Buffer{}, 0, 0, mpi.Buffer{}, 0, 0)))
}

// leavesADoneChannel has rank 1 leave as it would after a select that has timed out.
func leavesADoneChannel(_ context.Context, world *mpi.Comm) error {
	if world.Rank() == 1 {
		world.Irecv(mpi.Buffer{}, 0, 0).Done()
		return nil
	}
	return errOf(world.Recv(mpi.Buffer{}, 1, 0))
}

func TestARankThatFinalizesEarly(t *testing.T) {
	onEach(t, testfabric.Sample(t, testfabric.AsProcesses()), func(t *testing.T, ranks func(int) layout) {
		start := func(n int, program string) *testjob.Job {
			return ranks(n).command(testjob.Program(t, program)).Start(t)
		}
		lost, legal, serves := start(2, "waitsForTheDeparted"), start(3, "legalDeparture"), start(2, "servesInFinalize")

		r := lost.Wait().OK()
		for name := range lostWaits {
			require.Regexp(t, "(?m)^"+name+" true .*rank 1 has called Finalize", r.Stdout)
		}
		require.Regexp(t, "Fence true .*rank 1 has called Finalize", r.Stdout)
		require.Regexp(t, "shmem true .*rank 1 has called Finalize", r.Stdout)
		require.Equal(t, "2 true false false true\n", legal.Wait().OK().Stdout)
		serves.Wait().OK()
	})
}
