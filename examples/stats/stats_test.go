package stats_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/starling-mpi/starling/examples/stats"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// Run makes each rank a goroutine and a subtest, so -race, -cover and a debugger see them all.
// Ranks that hang fail the test, with a report of who waits for whom.
func TestSummarize(t *testing.T) {
	for _, ranks := range []int{1, 3, 11} { // With 11, some ranks have no values.
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) { mpitest.Run(t, ranks, checkSummary) })
	}
}

// RunProcs makes each rank a process, which talks to the others as in a real job.
func TestSummarizeInProcesses(t *testing.T) { mpitest.RunProcs(t, 3, checkSummary) }

func checkSummary(t *testing.T, world *mpi.Comm) {
	all := []float64{2, 4, 4, 4, 5, 5, 7, 9}
	rank, size := world.Rank(), world.Size()

	got, err := stats.Summarize(world, all[len(all)*rank/size:len(all)*(rank+1)/size])
	if err != nil {
		t.Fatal(err)
	}
	if got.Count != 8 || !near(got.Mean, 5) || !near(got.Variance, 4) {
		t.Errorf("got %+v, want 8 values with mean 5 and variance 4", got)
	}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-12 }
