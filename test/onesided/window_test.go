package onesided

import (
	"slices"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// A kind is a rank with one of the two ways to make a window.
type kind struct {
	member
	world     *mpi.Comm
	allocated bool
}

func kindOf(t *testing.T, world *mpi.Comm, allocated bool) kind {
	return kind{member{t, world.Rank(), world.Size()}, world, allocated}
}

// open makes a window of n zeroed elements.
func open[T any](k kind, n int) (w *mpi.Window[T]) {
	k.Helper()
	var err error
	if k.allocated {
		w, err = mpi.AllocWindow[T](k.world, n)
	} else {
		w, err = mpi.NewWindow(k.world, make([]T, n))
	}
	k.ok(err)
	return w
}

func TestWindows(t *testing.T) {
	fabrics := slices.Concat(testfabric.All(), []testfabric.Fabric{mixed}, withUCX("osc"))
	testfabric.On(t, testfabric.Usual(fabrics), 3, func(t *testing.T, world *mpi.Comm) {
		for _, allocated := range []bool{true, false} {
			t.Log("allocated:", allocated)
			k := kindOf(t, world, allocated)
			k.checkRandomOperations()
			k.checkLongTransfers()
			k.checkContendedElements()
			k.checkExclusion()
			k.checkWriterIsNotStarved()
			k.checkTargetThatComputes()
			k.checkFlood()
			k.checkSignals()
			k.checkBadAccess()
			k.checkUseDuringFree()
		}
		k := kindOf(t, world, true)
		k.checkRegions()
		k.checkFinalizeFrees()
	})
}
