package collectives

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

func TestSMScans(t *testing.T) {
	checkInSM(t, "scan", "exscan")
	tree := smUsing("subtrees", []int{3, 4, 7, 8, 17}, []int{0, 1, 5, 67}).with("coll_sm_group_size", "2").with("coll_sm_fragment_size", "192")
	early := smUsing("messages", []int{3, 4, 7, 8, 17}, []int{0, 1, 67, 6203})
	early.params["coll_sm_setup_after"] = "1000"
	for _, s := range []setup{tree, early} {
		s.Collectives = []string{"scan", "exscan"}
		check(t, s)
		checkMismatch(t, s, 6)
	}
}

// unevenFloats returns operands for each rank, whose sum depends on the order of the additions.
func unevenFloats(ranks, n int) [][]float64 {
	random, operands := rand.New(rand.NewPCG(1, 2)), make([][]float64, ranks)
	for rank := range operands {
		for range n {
			operands[rank] = append(operands[rank], math.Ldexp(random.NormFloat64(), random.IntN(40)))
		}
	}
	return operands
}

// treeSum adds operands in the order that the manual promises.
func treeSum(operands [][]float64) []float64 {
	if len(operands) == 1 {
		return slices.Clone(operands[0])
	}
	half := 1 << (bits.Len(uint(len(operands)-1)) - 1)
	sum := treeSum(operands[:half])
	for i, x := range treeSum(operands[half:]) {
		sum[i] += x
	}
	return sum
}

func TestSMScansRoundAlike(t *testing.T) {
	x := unevenFloats(11, 5000)
	setup{}.with("coll_sm_setup_after", "4").launch(t, len(x), func(t *testing.T, world *mpi.Comm, w *observer) {
		var algorithms []string
		rank := world.Rank()
		for _, n := range []int{50, 5000, 50, 5000} {
			got, src := make([]float64, n), mpi.Slice(x[rank][:n])
			require.NoError(t, world.Scan(mpi.Slice(got), src, mpi.Sum))
			require.True(t, slices.Equal(treeSum(x[:rank+1])[:n], got))
			require.NoError(t, world.Exscan(mpi.Slice(got), src, mpi.Sum))
			require.True(t, rank == 0 || slices.Equal(treeSum(x[:rank])[:n], got))
			algorithms = append(algorithms, w.take().algorithm)
		}
		require.Equal(t, []string{"messages", "messages", "flat", "subtrees"}, algorithms)
	})
}
