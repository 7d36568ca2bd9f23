// Package osctest checks a one-sided component against the contract of package osc.
//
// It compares random puts, gets, accumulates and atomics with a serial model, and covers long transfers,
// derived types, contention, what a flush completes, locks, and a target that makes no call. Each check
// runs on an allocated window, and on one over the program's own memory.
package osctest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/osc"
)

// Run checks the component that is registered under name. Each check is a subtest with a job of three
// goroutines, of which the last is on a node of its own, unless mpi_pretend_nodes says otherwise.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	newKit().Run(t, name, append([]mca.Setting{{Name: "mpi_pretend_nodes", Value: "a,a,b"}}, params...))
}

// Check runs the checks in a job that the caller has started, as with mpitest.RunProcs. All ranks call it.
func Check(t *testing.T, world *mpi.Comm) {
	for _, c := range checks {
		for _, allocated := range []bool{true, false} {
			t.Logf("%s, allocated: %t", c.name, allocated) // A subtest's failure would leave this rank running.
			c.run(rank{t, world, allocated})
		}
	}
}

var checks = []struct {
	name string
	run  func(rank)
}{
	{"RandomOperations", checkRandomOperations},
	{"LongTransfers", checkLongTransfers},
	{"Flush", checkFlush},
	{"ContendedElements", checkContendedElements},
	{"Exclusion", checkExclusion},
	{"WriterAmongReaders", checkWriterIsNotStarved},
	{"TargetThatComputes", checkTargetThatComputes},
	{"Flood", checkFlood},
}

func newKit() harness.Kit[osc.Opener] {
	kit := harness.Kit[osc.Opener]{Name: "osc", Framework: osc.Framework, Patience: 2 * time.Minute}
	for _, c := range checks {
		kit.Checks = append(kit.Checks,
			testfabric.Check(c.name+"/allocated", 3, func(r *harness.Rank, world *mpi.Comm) { c.run(rank{r, world, true}) }),
			testfabric.Check(c.name+"/created", 3, func(r *harness.Rank, world *mpi.Comm) { c.run(rank{r, world, false}) }))
	}
	kit.WarmUp = kit.Checks[0]
	return kit
}

// A tester is a *testing.T, or a rank of the harness.
type tester interface {
	require.TestingT
	Failed() bool
}

// A rank runs a check, with one of the two ways to make a window.
type rank struct {
	tester
	world     *mpi.Comm
	allocated bool
}

// open makes a window of n zeroed elements.
func open[T any](r rank, n int) (w *mpi.Window[T]) {
	var err error
	if r.allocated {
		w, err = mpi.AllocWindow[T](r.world, n)
	} else {
		w, err = mpi.NewWindow(r.world, make([]T, n))
	}
	r.ok(err)
	return w
}

// ok ends the check at an error.
func (r rank) ok(err error) { require.NoError(r, err) }

// same is require.Equal for long slices.
func same[T comparable](r rank, want, got []T, what string) {
	require.Len(r, got, len(want), what)
	for i := range want {
		if want[i] != got[i] {
			require.FailNowf(r, what, "element %d of %d is %v, not %v", i, len(want), got[i], want[i])
		}
	}
}

func pattern(seed, n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(seed)<<40 + int64(i)
	}
	return values
}
