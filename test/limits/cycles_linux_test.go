package limits_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var cycles = flag.Int("cycles", 0, "windows and communicators to make and free; 0 is 300, or 40,000 among the long tests")

func init() { programs["cycles"] = func() { mpi.Main(cycleAndMeasure) } }

func TestWindowsAndCommunicatorsLeaveNothing(t *testing.T) {
	n := *cycles
	if n == 0 {
		if n = 300; testenv.Long() {
			n = 40_000
		}
	}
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

func cycleAndMeasure(_ context.Context, world *mpi.Comm) error {
	gauges := []struct {
		name  string
		slack int // for what comes and goes, such as threads and a transport's buffers
		read  func() int
	}{
		{"bytes of heap", 256 << 10, testenv.LiveHeap},
		{"bytes of address space", 512 << 20, addressSpace},
		{"goroutines", 8, runtime.NumGoroutine},
		{"descriptors", 8, func() int { fds, _ := os.ReadDir("/proc/self/fd"); return len(fds) }},
		{"mappings", 200, func() int { maps, _ := os.ReadFile("/proc/self/maps"); return strings.Count(string(maps), "\n") }},
	}
	n, err := strconv.Atoi(os.Args[1])
	if err := errors.Join(err, cycle(world, min(n, 1100))); err != nil { // which fills the quarantine of retired ranges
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
