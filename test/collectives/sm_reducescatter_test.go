package collectives

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

func TestSMReduceScatter(t *testing.T) {
	checkInSM(t, "reduce_scatter", "reduce_scatter_block")
	early := smUsing("messages", []int{3, 6}, []int{0, 1, 67, 6203})
	early.params["coll_sm_setup_after"], early.Collectives = "1000", []string{"reduce_scatter", "reduce_scatter_block"}
	check(t, early)
	checkMismatch(t, early, 6)
}

func TestSMReduceScatterRoundsAlike(t *testing.T) {
	const ranks, n = 7, 300
	x := unevenFloats(ranks, ranks*n)
	setup{}.with("coll_sm_setup_after", "1").launch(t, ranks, func(t *testing.T, world *mpi.Comm, w *observer) {
		for _, algorithm := range []string{"messages", "flat"} {
			got := make([]float64, n)
			require.NoError(t, world.ReduceScatter(mpi.Slice(got), mpi.Slice(x[world.Rank()]), nil, mpi.Sum))
			require.True(t, slices.Equal(treeSum(x)[world.Rank()*n:][:n], got))
			require.Equal(t, choice{"sm", algorithm}, w.take())
		}
	})
}

// The counts have one total and one maximum.
func TestSMReduceScatterWithOtherParts(t *testing.T) {
	inSharedMemory("").launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		counts := [][]int{{1, 2, 3}, {1, 2, 3}, {2, 1, 3}}[world.Rank()]
		dst := mpi.Slice(make([]int, counts[world.Rank()]))
		require.ErrorIs(t, world.ReduceScatter(dst, mpi.Slice(make([]int, 6)), counts, mpi.Sum), mpi.ErrMismatch)
		requireUsable(t, world)
	})
}
