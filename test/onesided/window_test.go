package onesided

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/osc/osctest"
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
	testfabric.On(t, onePerPath(fabrics), 3, func(t *testing.T, world *mpi.Comm) {
		osctest.Check(t, world)
		for _, allocated := range []bool{true, false} {
			t.Log("allocated:", allocated)
			k := kindOf(t, world, allocated)
			k.checkBadAccess()
			k.checkUseDuringFree()
		}
		k := kindOf(t, world, true)
		k.checkRegions()
		k.checkFinalizeFrees()
	})
}

// Rank 0 is the target, rank 1 shares its memory and rank 2 uses TCP.
func TestFetchAndAddHandsOutEachValueOnce(t *testing.T) {
	testenv.NeedTime(t, "makes thousands of round trips")
	t.Run("pt2pt", func(t *testing.T) { mixed.Run(t, 3, fetchAndAdd(10_000)) })
	each := testenv.Pick(300, 10_000) // All of UCX's are round trips.
	testfabric.On(t, withUCX("osc"), 3, fetchAndAdd(each))
}

func fetchAndAdd(each int) func(*testing.T, *mpi.Comm) {
	return func(t *testing.T, world *mpi.Comm) {
		k := kindOf(t, world, true)
		w := open[int64](k, 1)
		fetched := make([]int, 3*each)
		for range each {
			v, err := w.FetchOp(1, 0, 0, mpi.Sum)
			k.ok(err)
			fetched[v]++
		}
		k.ok(world.Allreduce(mpi.Slice(fetched), mpi.Slice(fetched), mpi.Sum))
		same(k, slices.Repeat([]int{1}, 3*each), fetched, "times fetched")
		last, err := w.Load(0, 0)
		k.ok(err)
		require.EqualValues(t, 3*each, last)
	}
}

// The element fits no message of osc/pt2pt. In the first round only the rank that uses TCP replaces it.
func TestALongElementIsReplacedWhole(t *testing.T) {
	type long struct {
		Marks [100_000]int32
		Last  int8
	}
	mixed.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		k := kindOf(t, world, true)
		w, mine := open[long](k, 2), make([]long, 2)
		for i := range mine {
			copy(mine[i].Marks[:], slices.Repeat([]int32{int32(world.Rank() + 1)}, len(mine[i].Marks)))
			mine[i].Last = int8(world.Rank() + 1)
		}
		for round := range 10 {
			if round > 0 || world.Rank() == 2 {
				k.ok(w.Accumulate(mine, 0, 0, mpi.Replace))
			}
			k.ok(w.Fence())
			for i := 0; i < 2 && world.Rank() == 0; i++ {
				got := &w.Local()[i]
				require.NotZero(t, got.Last)
				same(k, slices.Repeat([]int32{int32(got.Last)}, len(got.Marks)), got.Marks[:], "the element")
			}
			k.ok(w.Fence())
		}
	})
}
