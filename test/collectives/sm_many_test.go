package collectives

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

func TestSMTakesLongReductionsOnManyRanks(t *testing.T) {
	s := smUsing("split", []int{67}, []int{601}).with("coll_sm_fragment_size", "2k")
	s.Calls = 4
	check(t, s)

	const ranks, n = 70, 1001
	x := unevenFloats(ranks, n)
	want := treeSum(x)
	setup{}.with("coll_sm_setup_after", "2").with("coll_sm_fragment_size", "2k").launch(t, ranks, func(t *testing.T, world *mpi.Comm, w *observer) {
		for _, algorithm := range []string{"messages", "split"} {
			got, src := make([]float64, n), mpi.Slice(x[world.Rank()])
			require.NoError(t, world.Reduce(mpi.Slice(got), src, mpi.Sum, ranks-1))
			require.True(t, world.Rank() != ranks-1 || slices.Equal(want, got))
			require.Equal(t, choice{"sm", algorithm}, w.take())
			require.NoError(t, world.Allreduce(mpi.Slice(got), src, mpi.Sum))
			require.True(t, slices.Equal(want, got))
			require.Equal(t, choice{"sm", algorithm}, w.take())
		}
		buf := mpi.Slice(make([]float64, n+world.Rank()/(ranks-1))) // The odd rank has no share to reduce.
		require.ErrorIs(t, world.Allreduce(buf, buf, mpi.Sum), mpi.ErrMismatch)
		requireUsable(t, world)
	})
}
