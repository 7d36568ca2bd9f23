package stress

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/btl/btltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

const briefSoak = 80 * time.Millisecond

var (
	duration = flag.Duration("soak.time", testenv.Pick(briefSoak, 10*time.Second), "how long to soak each fabric")
	ranks    = flag.Int("soak.ranks", 3, "the size of the job")
	seed     = flag.Uint64("soak.seed", 1, "decides what the ranks do")
)

// flagsVariable carries the flags to ranks that are processes.
const flagsVariable = "STARLING_SOAK"

func shareFlags(t *testing.T) {
	if inherited := os.Getenv(flagsVariable); inherited != "" {
		_, err := fmt.Sscan(inherited, duration, seed)
		require.NoError(t, err)
	}
	t.Setenv(flagsVariable, fmt.Sprint(int64(*duration), *seed))
}

func init() {
	for _, name := range []string{"vader", "tcp"} {
		btl.Register(btl.Component{Name: "shaky_" + name, Priority: 1, OnlyByName: true,
			Open: func(env job.Env, params *mca.Params) (btl.Module, error) {
				return btltest.Shaky(name, *seed)(env, params)
			}})
	}
}

var shakyFabrics = []testfabric.Fabric{
	{Name: "shaky-vader-tiny", PML: "ob1", Params: []string{"btl=shaky_vader", "btl_vader_ring_size=4k", "pml_ob1_unexpected_limit=16k"}},
	{Name: "shaky-vader", PML: "ob1", Processes: true, Params: []string{"btl=shaky_vader"}},
	{Name: "shaky-tcp", PML: "ob1", Params: []string{"btl=shaky_tcp", "mpi_pretend_nodes=a,b,a"}},
	{Name: "shaky-tls", PML: "ob1", Params: []string{"btl=shaky_tcp", "mpi_pretend_nodes=a,b,a", "btl_tcp_encrypt=always"}},
}

func TestSoak(t *testing.T) {
	shareFlags(t)
	fabrics := append(testfabric.All(), shakyFabrics...)
	if testenv.Brief() && *duration == briefSoak {
		fabrics = append(testfabric.Named("vader", "cm"), shakyFabrics[3])
	}
	testfabric.On(t, fabrics, *ranks, soak)
	// Ranks with a core each wait differently, and a pair has collectives of its own.
	t.Run("pair", func(t *testing.T) { testfabric.On(t, testenv.First(1, testfabric.Named("vader", "tcp")...), 2, soak) })
}

// No round comes near this unless it hangs.
const roundLimit = 2 * time.Minute

func newWatchdog(t *testing.T) *time.Timer {
	return time.AfterFunc(roundLimit, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s hangs, with seed %d", t.Name(), *seed))
	})
}

func soak(t *testing.T, world *mpi.Comm) {
	var first sync.Once
	lanes := newLanes(world, *seed, func(err error) {
		first.Do(func() { t.Errorf("seed %d: %v", *seed, err) })
		world.Abort(1) // Otherwise the other goroutines and ranks would wait for ever.
	})
	watchdog := newWatchdog(t)
	defer watchdog.Stop()

	rounds, start := 0, time.Now()
	runUntil := func(elapsed time.Duration) {
		for over := false; !over; rounds++ {
			runRound(lanes)
			var err error
			over, err = mpi.AllreduceValue(world, time.Since(start) > elapsed, mpi.LogicalOr)
			require.NoError(t, err)
			watchdog.Reset(roundLimit)
		}
	}
	runUntil(*duration / 4)
	warm := liveHeap(t, world)
	runUntil(*duration)
	end := liveHeap(t, world)

	t.Logf("%d rounds; the heap went from %d bytes in %d objects to %d in %d",
		rounds, warm.HeapAlloc, warm.HeapObjects, end.HeapAlloc, end.HeapObjects)
	assert.Less(t, end.HeapAlloc, warm.HeapAlloc+poolBytes, "bytes on the heap")
	assert.Less(t, end.HeapObjects, warm.HeapObjects+poolObjects, "objects on the heap")
}

// Pools grow to the most that was ever in use at once, which a late round may still raise.
const (
	poolBytes   = 32 << 20
	poolObjects = 10_000
)

func liveHeap(t *testing.T, world *mpi.Comm) runtime.MemStats {
	testenv.LiveHeap() // This collects all that it can.
	stats := memory()
	require.NoError(t, world.Barrier()) // The ranks may share the heap.
	return stats
}
