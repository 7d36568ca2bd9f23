package stress

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var cycles = flag.Int("cycles", 0, "windows and communicators to make and free; 0 is 300, or 40,000 among the long tests")

func TestWindowsAndCommunicatorsLeaveNothing(t *testing.T) {
	if *cycles == 0 {
		testenv.NeedTime(t, "makes hundreds of windows")
	}
	n := cmp.Or(*cycles, testenv.Pick(300, 40_000))
	t.Log(testjob.Command{
		// Each communicator gets its shared memory at its first collective.
		Args:  []string{"mpirun", "--oversubscribe", "-np", "2", "--mca", "coll_sm_setup_after", "0", testjob.Program(t, "cycles"), strconv.Itoa(n)},
		Limit: testjob.DefaultLimit + time.Duration(n)*10*time.Millisecond,
	}.Run(t).OK().Stdout)
}

func cycle(world *mpi.Comm, n int) error {
	for range n {
		c, err := world.Dup()
		if err != nil {
			return err
		}
		w, err := mpi.AllocWindow[byte](c, 8)
		if err := errors.Join(err, c.Barrier(), w.Put([]byte{1}, 1-c.Rank(), 0), w.Free(), c.Free()); err != nil {
			return err
		}
	}
	return nil
}

func cycleAndMeasure(world *mpi.Comm) error {
	gauges := []struct {
		name  string
		slack int // It allows for what comes and goes, such as threads and a transport's buffers.
		read  func() int
	}{
		{"bytes of heap", 256 << 10, testenv.LiveHeap},
		{"bytes of address space", 512 << 20, addressSpace},
		{"goroutines", 8, runtime.NumGoroutine},
		{"descriptors", 8, descriptors},
		{"mappings", 200, func() int { return strings.Count(proc("maps"), "\n") }},
	}
	n, err := strconv.Atoi(os.Args[1])
	if err := errors.Join(err, cycle(world, min(n, 1100))); err != nil { // This fills the quarantine of retired ranges.
		return err
	}
	var before []int
	for _, g := range gauges {
		before = append(before, g.read())
	}
	err = cycle(world, n)
	for i, g := range gauges {
		after := g.read()
		fmt.Printf("rank %d: %d %s, and %d after %d cycles\n", world.Rank(), before[i], g.name, after, n)
		if after > before[i]+g.slack {
			err = errors.Join(err, fmt.Errorf("%s grew from %d to %d", g.name, before[i], after))
		}
	}
	return err
}

func TestFreeingAHugeWindowLeavesNothing(t *testing.T) {
	testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
		countAfter := func(cycles int) map[string]int {
			for range cycles {
				require.NoError(t, cycleWindow(world, 1<<30)) // It costs only what is touched.
			}
			defer func() { require.NoError(t, world.Barrier()) }()
			return map[string]int{"mappings": sharedMappings(), "descriptors": descriptors(), "goroutines": runtime.NumGoroutine()}
		}
		before := countAfter(1)
		for name, after := range countAfter(40) {
			require.Less(t, after, before[name]+10, name) // The engine makes a few of each on first use.
		}
	})
}
