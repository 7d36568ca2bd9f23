package collectives

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// A forced is one of Open MPI's algorithms, and what should come of asking for it.
type forced struct {
	name    string
	runs    string                   // This algorithm stands in, if it has another name.
	applies func(colltest.Call) bool // It is nil if the algorithm always applies.
}

func powerOfTwo(c colltest.Call) bool { return slices.Contains([]int{2, 4, 8, 16}, c.Ranks) }
func evenRanks(c colltest.Call) bool  { return c.Ranks%2 == 0 }
func twoRanks(c colltest.Call) bool   { return c.Ranks == 2 }
func commutes(c colltest.Call) bool   { return c.Commutative }

// tunedAlgorithms lists each collective's algorithms in the order of their numbers, from 1.
var tunedAlgorithms = map[string][]forced{
	"allgather": {{name: "linear"}, {name: "bruck"}, {name: "recursive_doubling", applies: powerOfTwo}, {name: "ring"},
		{name: "neighbor", applies: evenRanks}, {name: "two_proc", applies: twoRanks}, {name: "sparbit"}, {name: "direct-messaging"}},
	"allgatherv": {{name: "default", runs: "bruck"}, {name: "bruck"}, {name: "ring"}, {name: "neighbor", applies: evenRanks},
		{name: "two_proc", applies: twoRanks}, {name: "sparbit"}},
	"allreduce": {{name: "basic_linear"}, {name: "nonoverlapping"}, {name: "recursive_doubling"}, {name: "ring", applies: commutes},
		{name: "segmented_ring", applies: commutes}, {name: "rabenseifner"}, {name: "allgather_reduce", runs: "recursive_doubling"}},
	"alltoall": {{name: "linear"}, {name: "pairwise"}, {name: "modified_bruck"}, {name: "linear_sync"},
		{name: "two_proc", runs: "pairwise"}},
	"alltoallv": {{name: "basic_linear"}, {name: "pairwise"}},
	"barrier": {{name: "linear"}, {name: "double_ring", runs: "tree"}, {name: "recursive_doubling"}, {name: "bruck"},
		{name: "two_proc", runs: "recursive_doubling"}, {name: "tree"}},
	"bcast": {{name: "basic_linear"}, {name: "chain"}, {name: "pipeline"}, {name: "split_binary_tree", runs: "binary_tree"},
		{name: "binary_tree"}, {name: "binomial"}, {name: "knomial"}, {name: "scatter_allgather"}, {name: "scatter_allgather_ring"}},
	"exscan": {{name: "linear"}, {name: "recursive_doubling"}},
	"gather": {{name: "basic_linear"}, {name: "binomial"}, {name: "linear_sync", runs: "basic_linear"}},
	"reduce": {{name: "linear"}, {name: "chain"}, {name: "pipeline"}, {name: "binary"}, {name: "binomial"},
		{name: "in-order_binary", runs: "binary"}, {name: "rabenseifner"}, {name: "knomial"}},
	"reduce_scatter": {{name: "non-overlapping"}, {name: "recursive_halving", applies: commutes}, {name: "ring", applies: commutes},
		{name: "butterfly", runs: "recursive_halving", applies: commutes}},
	"reduce_scatter_block": {{name: "basic_linear", runs: "non-overlapping"},
		{name: "recursive_doubling", runs: "recursive_halving", applies: commutes}, {name: "recursive_halving", applies: commutes},
		{name: "butterfly", runs: "recursive_halving", applies: commutes}},
	"scan":    {{name: "linear"}, {name: "recursive_doubling"}},
	"scatter": {{name: "basic_linear"}, {name: "binomial"}, {name: "linear_nb", runs: "basic_linear"}},
}

// allows demands the algorithm wherever it applies, and another elsewhere.
func (f forced) allows(c colltest.Call, got choice) bool {
	return (got == choice{"tuned", cmp.Or(f.runs, f.name)}) == (f.applies == nil || f.applies(c))
}

// forcing returns the setup that forces the nth algorithm, from 0, of each collective that has so many. One job thus
// checks many. value gives the parameter's value for it.
func forcing(algorithms map[string][]forced, n int, value func(forced) string) setup {
	s := setup{name: fmt.Sprint("algorithm_", n+1)}
	s.allows = func(c colltest.Call, got choice) bool { return algorithms[c.Collective][n].allows(c, got) }
	for collective, list := range algorithms {
		if n < len(list) {
			s.Collectives = append(s.Collectives, collective)
			s = s.with("coll_tuned_"+collective+"_algorithm", value(list[n]))
		}
	}
	return s
}

func byName(f forced) string { return f.name }

// withSmallOptions gives the algorithms several segments, branches and batches even for short buffers. A
// segment is not a whole number of cells.
func withSmallOptions(s setup) setup {
	for _, param := range []string{"coll_tuned_bcast_algorithm", "coll_tuned_reduce_algorithm"} {
		s = s.with(param+"_segmentsize", "100").with(param+"_tree_fanout", "3").with(param+"_chain_fanout", "3")
	}
	// A phase of an allreduce has a segment for each rank.
	return s.with("coll_tuned_allreduce_algorithm_segmentsize", "20").with("coll_tuned_alltoall_algorithm_max_requests", "3")
}

// distinctSetups forces each algorithm of these collectives once, but for those that are just another's second name.
func distinctSetups(collectives ...string) (setups []setup) {
	distinct, most := map[string][]forced{}, 0
	for _, name := range collectives {
		all := tunedAlgorithms[name]
		distinct[name] = slices.DeleteFunc(slices.Clone(all), func(f forced) bool {
			return slices.ContainsFunc(all, func(other forced) bool { return other.name == f.runs })
		})
		most = max(most, len(distinct[name]))
	}
	for n := range most {
		setups = append(setups, forcing(distinct, n, byName))
	}
	return setups
}

// tunedSetups forces every algorithm, with small options.
func tunedSetups() []setup {
	setups := distinctSetups(slices.Collect(maps.Keys(tunedAlgorithms))...)
	for i, s := range setups {
		setups[i] = withSmallOptions(s)
	}
	return setups
}

// mostAlgorithms is the highest number that an algorithm has.
var mostAlgorithms = len(slices.MaxFunc(slices.Collect(maps.Values(tunedAlgorithms)), func(a, b []forced) int { return len(a) - len(b) }))

func TestEveryAlgorithmIsListed(t *testing.T) {
	for collective, list := range tunedAlgorithms {
		next := mca.Setting{Name: "coll_tuned_" + collective + "_algorithm", Value: strconv.Itoa(len(list) + 1)}
		_, err := mca.Load(mca.Sources{Program: []mca.Setting{next}})
		require.ErrorContains(t, err, next.Name, "add algorithm %s of %s to tunedAlgorithms", next.Value, collective)
	}
}

func TestTuned(t *testing.T) {
	check(t, tunedSetups()...)
}

// With no room for unexpected payloads every send waits for its receive, which shows up any algorithm
// that counts on buffering, or on having the communicator to itself.
func TestTunedWithoutBuffering(t *testing.T) {
	for i, s := range tunedSetups() {
		s = s.with("pml_ob1_unexpected_limit", "0")
		if s.Calls = 12; !testenv.Long() {
			s.ranks = testenv.First(1, 6, 2, 7)
		}
		check(t, s)
		t.Run(s.name+"/concurrent", func(t *testing.T) {
			if i > 0 {
				testenv.NeedTime(t, "makes 900 calls")
			}
			s.launch(t, 4, func(t *testing.T, world *mpi.Comm, _ *observer) { s.CheckProgram(t, world, 1) })
		})
	}
}

func TestTunedMismatch(t *testing.T) {
	for _, s := range tunedSetups() {
		s.params["coll_tuned_allreduce_algorithm_segmentsize"] = "0" // The ranks must agree on the number of phases.
		checkMismatch(t, s, 6)
	}
}

func TestTunedWithLargeCases(t *testing.T) {
	for collective, ranks := range map[string][]int{"bcast": testenv.First(1, 6, 3, 4, 7), "allreduce": {5}} {
		for _, s := range distinctSetups(collective) {
			s.name, s.ranks, s.Sizes, s.Calls, s.LargeCases = collective+"/"+s.name, ranks, []int{67}, 4, true
			check(t, s)
		}
	}
}

func TestTunedByNumber(t *testing.T) {
	for n := range mostAlgorithms {
		s := withSmallOptions(forcing(tunedAlgorithms, n, func(forced) string { return strconv.Itoa(n + 1) }))
		s.ranks, s.Sizes, s.Calls = []int{4}, []int{5}, 4
		check(t, s)
	}
}

func TestTunedAsProcesses(t *testing.T) {
	for n := range mostAlgorithms {
		if n > 1 && testenv.Brief() {
			break
		}
		s := forcing(tunedAlgorithms, n, byName)
		s.processes, s.ranks, s.Sizes, s.Calls = true, []int{2 + (n+1)%3}, []int{1, 67, 4203}, 3
		check(t, s)
	}
}

func TestTunedAlone(t *testing.T) {
	s := setup{name: "defaults", ranks: []int{2, 7, 9}}.with("coll", "tuned")
	s.Calls, s.allows = 4, func(_ colltest.Call, got choice) bool { return got.component == "tuned" }
	large := s
	large.name, large.ranks, large.Sizes, large.Calls = "large", testenv.First(1, 4, 9), []int{33_001}, 2
	large.Collectives = []string{"bcast", "reduce", "allreduce"}
	check(t, s, large)
}
