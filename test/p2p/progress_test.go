package p2p

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func checkManyGoroutines(t *testing.T, world *mpi.Comm) {
	rounds, peer := testenv.Pick(100, 1000), 1-world.Rank()
	if strings.Contains(t.Name(), "/vader/") {
		rounds = testenv.Pick(100, 10_000)
	}
	require.NoError(t, errors.Join(fixture.Together(16, func(g int) error {
		var in int
		for out := range rounds {
			recv, send := world.Irecv(mpi.Ptr(&in), peer, g), world.Isend(mpi.Ptr(&out), peer, g)
			switch g % 4 {
			case 0, 1:
				for !recv.Test() { // Polling is what is tested.
				}
			case 2:
				<-recv.Done()
			}
			if err := mpi.WaitAll(recv, send); err != nil {
				return err
			}
			if in != out {
				return fmt.Errorf("tag %d: got %d for %d", g, in, out)
			}
		}
		return nil
	})...))
}

func TestManyGoroutinesOnOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	testfabric.Each(t, 2, checkManyGoroutines)
}

// Rank 0 makes no call between starting a send and hearing, by another message that nobody waits
// for either, that it has arrived.
func TestTransfersAdvanceWithoutAWaiter(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 1 {
			expect(t, world, 1, small, 0, 0)
			expect(t, world, 2, small, 0, 0)
			expect(t, world, 3, 8*large, 0, 0)
			send(t, world, 4, small, 0, 1)
			return
		}
		got := make([]byte, small)
		reply := world.Irecv(mpi.Slice(got), 1, 1)
		done := reply.Done()
		sends := []mpi.Request{
			world.Isend(mpi.Slice(payload(1, small)), 1, 0),
			world.Isend(mpi.Slice(payload(2, small)), 1, 0),
			world.Isend(mpi.Slice(payload(3, 8*large)), 1, 0),
		}
		var replied atomic.Bool
		go func() { <-done; replied.Store(true) }()
		for !replied.Load() { // The rank only computes.
		}
		require.NoError(t, mpi.WaitAll(append(sends, reply)...))
		requirePayload(t, 4, small, got)
	})
}

func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestAWaitingRankSleeps(t *testing.T) {
	const allowed = 30 * time.Millisecond
	idle := testenv.Pick(10*allowed, 100*allowed)
	for _, f := range testfabric.Sample(t, testfabric.AsProcesses()) {
		t.Run(f.Name, func(t *testing.T) {
			if f.UCX == "" { // A test that sets variables cannot run in parallel.
				t.Parallel()
			}
			f.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
				meet(t, world)
				if world.Rank() == 0 {
					time.Sleep(idle)
					send(t, world, 1, small, 1, 0)
					return
				}
				before := cpuTime(t)
				expect(t, world, 1, small, 0, 0)
				require.Less(t, cpuTime(t)-before, allowed)
			})
		})
	}
}

func TestSendsOutliveTheSendersFinalize(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			time.Sleep(50 * time.Millisecond) // This lets rank 1 reach Finalize, if it can.
		}
		for i := range 1000 {
			if world.Rank() == 0 {
				expect(t, world, i, 1024, 1, 0)
			} else {
				send(t, world, i, 1024, 0, 0)
			}
		}
	})
}

func TestNoAllocations(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates, and empties pools")
	}
	testfabric.On(t, testfabric.Sample(t, testfabric.AsProcesses()), 2, func(t *testing.T, world *mpi.Comm) {
		peer := 1 - world.Rank()
		for _, n := range []int{8, 4000, large / 4} {
			in, out := mpi.Slice(make([]byte, n)), mpi.Slice(make([]byte, n))
			var errs [4]error
			allocations := testing.AllocsPerRun(100, func() {
				if world.Rank() == 0 {
					errs[0] = world.Send(out, peer, 0)
				} else {
					_, errs[0] = world.Recv(in, peer, 0)
				}
				errs[1] = mpi.WaitAll(world.Isend(out, peer, 1), world.Irecv(in, mpi.AnySource, 1))
				_, errs[2] = world.Sendrecv(in, peer, 2, in, peer, 2)
				_, _, errs[3] = world.Iprobe(peer, 3)
			})
			require.NoError(t, errors.Join(errs[:]...))
			require.Zero(t, allocations, "%d bytes", n)
		}
	})
}
