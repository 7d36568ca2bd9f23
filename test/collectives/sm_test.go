package collectives

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// inSharedMemory returns a setup in which coll/sm has its segment from the first call, and takes every call.
func inSharedMemory(name string) setup {
	s := setup{name: name}
	s.Collectives = []string{"barrier", "bcast", "reduce", "allreduce", "allgather", "alltoall"}
	s.allows = func(_ colltest.Call, got choice) bool { return got.component == "sm" && got.algorithm != "messages" }
	return s.with("coll_sm_setup_after", "0").with("coll_sm_pair_limit", "1g")
}

// smUsing returns a setup whose calls must use the given algorithm. It has the reductions, unless the caller changes that.
func smUsing(algorithm string, ranks, sizes []int) setup {
	s := inSharedMemory(algorithm)
	s.Collectives, s.ranks, s.Sizes = []string{"reduce", "allreduce"}, ranks, sizes
	s.allows = func(_ colltest.Call, got choice) bool { return got == choice{"sm", algorithm} }
	return s
}

// smSetups covers each algorithm, with fragments so small that a call wraps round the data area several times.
func smSetups() []setup {
	short := inSharedMemory("short fragments").with("coll_sm_fragment_size", "192")
	short.Sizes = []int{0, 1, 5, 6, 48, 67, 403}
	groups := smUsing("grouped", []int{3, 4, 5, 8, 9, 17}, []int{0, 1, 5, 67}).with("coll_sm_group_size", "2")
	groups.Collectives = append(groups.Collectives, "barrier")
	split := smUsing("split", []int{3, 5, 8}, []int{2801, 3072}).with("coll_sm_fragment_size", "1k")
	split.Calls = 8
	return []setup{short, groups, split}
}

func TestSM(t *testing.T) {
	large := inSharedMemory("large")
	large.ranks, large.Sizes, large.Calls = []int{2, 3}, []int{20_003}, 3
	many := inSharedMemory("more ranks than bits in a word").with("coll_sm_group_size", "16")
	many.ranks, many.Sizes, many.Calls = []int{67}, []int{1, 7}, 2
	if testenv.Long() {
		many.ranks = append(many.ranks, 290)
	}
	early := smUsing("messages", []int{3, 6, 9}, []int{0, 1, 67, 6203})
	early.params["coll_sm_setup_after"], early.Calls = "1000", 8
	check(t, append(smSetups(), large, many, early)...)
}

// Each algorithm for two ranks must run, and match the model, at the ends of its range of sizes and in between.
// A fragment holds 128 cells, so calls take one post, as many as there are slots, and more.
func TestSMOnTwoRanks(t *testing.T) {
	for _, tc := range []struct {
		algorithm, collective string
		sizes                 []int
	}{
		{"pair", "reduce", []int{1, 12, 13, 128, 129, 2801}},
		{"pair", "allreduce", []int{1, 12}},
		{"swapped", "allreduce", []int{13, 128, 129, 300, 512}},
		{"swapped", "allgather", []int{13, 128, 129, 300, 2801}},
		{"swapped", "alltoall", []int{13, 128, 129, 300, 2801}},
		{"halves", "allreduce", []int{8193, 8704, 9001}}, // The last round of shares is nearly empty, full, or in between.
	} {
		s := smUsing(tc.algorithm, []int{2}, tc.sizes).with("coll_sm_fragment_size", "1k")
		s.name, s.Collectives = tc.algorithm+" "+tc.collective, []string{tc.collective}
		check(t, s)
	}
}

// A user's operation takes long enough to be shared out at sizes where a built-in one is not.
func TestSMSharesOutUserOps(t *testing.T) {
	for _, tc := range []struct {
		ranks, cells  int
		builtIn, user string
	}{{2, 513, "swapped", "halves"}, {2, 8192, "swapped", "halves"}, {3, 300, "flat", "split"}} {
		s := smUsing(tc.user, []int{tc.ranks}, []int{tc.cells})
		s.Collectives, s.Calls = []string{"allreduce"}, 4
		s.allows = func(c colltest.Call, got choice) bool { // Of the model's operations, only the built-in one commutes.
			return got.algorithm == map[bool]string{true: tc.builtIn, false: tc.user}[c.Commutative]
		}
		check(t, s)
	}
}

func TestSMAsProcesses(t *testing.T) {
	for _, s := range testenv.First(1, smSetups()...) {
		s.processes, s.ranks = true, []int{5}
		check(t, s)
	}
	pair := inSharedMemory("two ranks")
	pair.processes, pair.ranks, pair.Sizes = true, []int{2}, []int{0, 1, 67, 9001}
	check(t, pair)
}

func TestSMOnOneThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Setenv("GOMAXPROCS", "1")
	s := smSetups()[0]
	s.ranks = []int{2, 3}
	check(t, s)
	s.name, s.processes, s.ranks = "processes", true, []int{2}
	check(t, s)
}

func TestSMMismatch(t *testing.T) {
	for _, s := range append(smSetups(), inSharedMemory("whole fragments")) {
		checkMismatch(t, s, 6)
	}
	checkMismatch(t, inSharedMemory("two ranks").with("coll_sm_fragment_size", "64"), 2)
}

func TestSMSeesOtherDisagreements(t *testing.T) {
	long := mpi.Slice(make([]int64, 100))
	s := inSharedMemory("")
	s.params["coll_sm_pair_limit"] = "100"
	s.launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		first, word := world.Rank() == 0, mpi.Slice(make([]int64, 1))
		require.NoError(t, world.Barrier())
		if first {
			require.ErrorContains(t, world.Barrier(), "rank 1 calls Allreduce by Sum on int64, but rank 0 calls Barrier")
		} else {
			require.ErrorIs(t, world.Allreduce(word, word, mpi.Sum), mpi.ErrMismatch)
		}
		require.ErrorIs(t, world.Bcast(word, 1-world.Rank()), mpi.ErrMismatch, "each waits for the other")
		if first { // This rank leaves the call to another component.
			require.NoError(t, world.Bcast(long, 0))
		} else {
			require.ErrorContains(t, world.Bcast(word, 0), "has called Bcast of 800 bytes with root 0")
		}
		sum, err := mpi.AllreduceValue(world, 1+world.Rank(), mpi.Sum)
		require.NoError(t, err)
		require.Equal(t, 3, sum)
	})
}

// A sum of floats must not change when the segment comes, nor with the algorithm, the root or the size.
func TestSMRoundsAlike(t *testing.T) {
	const ranks, most = 7, 5000
	operands := func(rank int) []float64 {
		random, values := rand.New(rand.NewPCG(1, uint64(rank))), make([]float64, most)
		for i := range values {
			values[i] = math.Ldexp(random.NormFloat64(), random.IntN(40))
		}
		return values
	}
	var x [ranks][]float64
	for rank := range x {
		x[rank] = operands(rank)
	}
	want := make([]float64, most)
	for i := range want {
		want[i] = ((x[0][i] + x[1][i]) + (x[2][i] + x[3][i])) + ((x[4][i] + x[5][i]) + x[6][i])
	}
	s := setup{}.with("coll_sm_setup_after", "6").with("coll_sm_group_size", "4").with("coll_sm_fragment_size", "4k")
	s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, w *observer) {
		var algorithms []string
		for i, n := range slices.Repeat([]int{100, 1000, most}, 2) {
			got, src := make([]float64, n), mpi.Slice(x[world.Rank()][:n])
			require.NoError(t, world.Reduce(mpi.Slice(got), src, mpi.Sum, i))
			require.True(t, world.Rank() != i || slices.Equal(want[:n], got))
			require.NoError(t, world.Allreduce(mpi.Slice(got), src, mpi.Sum))
			require.True(t, slices.Equal(want[:n], got))
			algorithms = append(algorithms, w.take().algorithm)
		}
		require.Equal(t, []string{"messages", "messages", "messages", "grouped", "flat", "split"}, algorithms)
	})
}

func TestSMDeclines(t *testing.T) {
	long := setup{name: "long blocks with one reader", ranks: []int{2, 3}}.with("coll_sm_setup_after", "0").with("coll_sm_pair_limit", "64")
	long.Collectives, long.Sizes = []string{"bcast", "allgather", "alltoall"}, []int{32, 33}
	long.allows = func(c colltest.Call, got choice) bool {
		return (got.component == "tuned") == (c.Cells > 32 && (c.Ranks == 2 || c.Collective == "alltoall")) // Ranks in one process share cores.
	}
	check(t, long)
}

func TestSMDeclinesOperandsLongerThanAFragment(t *testing.T) {
	type wide = [9]int64
	sum := mpi.NewOp(func(a, b wide) wide { return wide{8: a[8] + b[8]} })
	inSharedMemory("").with("coll_sm_fragment_size", "64").launch(t, 3, func(t *testing.T, world *mpi.Comm, w *observer) {
		got, err := mpi.AllreduceValue(world, wide{8: 5}, sum)
		require.NoError(t, err)
		require.Equal(t, wide{8: 15}, got)
		require.Equal(t, "tuned", w.take().component)
	})
}
