package collectives

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// A forced is one of Open MPI's algorithms, and what should come of asking for it.
type forced struct {
	name    string
	runs    string              // This algorithm stands in, if it has another name.
	applies func(scenario) bool // It is nil if the algorithm always applies.
}

func powerOfTwo(s scenario) bool { return slices.Contains([]int{2, 4, 8, 16}, s.ranks) }
func evenRanks(s scenario) bool  { return s.ranks%2 == 0 }
func twoRanks(s scenario) bool   { return s.ranks == 2 }
func commutes(s scenario) bool   { return s.operation.commutative }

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

// checkChoice demands the algorithm wherever it applies, and another elsewhere.
func (f forced) checkChoice(_ collective, s scenario, got choice) error {
	want := choice{"tuned", cmp.Or(f.runs, f.name)}
	if applies := f.applies == nil || f.applies(s); (got == want) != applies {
		return fmt.Errorf("%v ran; %s was forced, and it is %t that it applies", got, f.name, applies)
	}
	return nil
}

// force returns the setup that asks for an algorithm by the given name or number.
func (f forced) force(collective, value string) setup {
	param := "coll_tuned_" + collective + "_algorithm"
	s := setup{name: collective + "/" + f.name, collectives: []string{collective}, checkChoice: f.checkChoice}.with(param, value)
	switch collective {
	case "bcast", "reduce":
		return s.with(param+"_segmentsize", segmentBytes).with(param+"_tree_fanout", "3").with(param+"_chain_fanout", "3")
	case "allreduce":
		return s.with(param+"_segmentsize", "20") // A phase has a segment for each rank.
	case "alltoall":
		return s.with(param+"_max_requests", "3")
	}
	return s
}

// tunedSetups returns a setup for each algorithm that is not just another's second name.
func tunedSetups() (setups []setup) {
	for _, c := range collectives {
		for _, f := range tunedAlgorithms[c.name] {
			if f.runs == "" {
				setups = append(setups, f.force(c.name, f.name))
			}
		}
	}
	return setups
}

func TestTuned(t *testing.T) {
	check(t, tunedSetups()...)
}

// With no room for unexpected payloads every send waits for its receive, which shows up any algorithm
// that counts on buffering.
func TestTunedWithoutBuffering(t *testing.T) {
	for _, s := range tunedSetups() {
		if s.calls = 12; !testenv.Long() {
			s.ranks = []int{2, 6, 7}
		}
		check(t, s.with("pml_ob1_unexpected_limit", "0"))
	}
}

func TestTunedWithLargeCases(t *testing.T) {
	for collective, ranks := range map[string][]int{"bcast": {3, 4, 6, 7}, "allreduce": {5}} {
		for _, f := range tunedAlgorithms[collective] {
			if f.runs != "" {
				continue
			}
			s := setup{name: collective + "/" + f.name, collectives: []string{collective}, checkChoice: f.checkChoice,
				ranks: ranks, sizes: []int{67}, calls: 4, largeCases: true}
			check(t, s.with("coll_tuned_"+collective+"_algorithm", f.name))
		}
	}
}

func TestTunedByNumber(t *testing.T) {
	for _, c := range collectives {
		for i, f := range tunedAlgorithms[c.name] {
			s := f.force(c.name, strconv.Itoa(i+1))
			s.ranks, s.sizes, s.calls = []int{4}, []int{5}, 4
			check(t, s)
		}
	}
}

// One job can force an algorithm for each collective, so a few jobs cover them all.
func TestTunedAsProcesses(t *testing.T) {
	for i := range 9 {
		s := setup{name: fmt.Sprint("number_", i+1), processes: true, ranks: []int{2 + (i+1)%3}, sizes: []int{1, 67, 4203}, calls: 3}
		for name, algorithms := range tunedAlgorithms {
			if i < len(algorithms) {
				s.collectives = append(s.collectives, name)
				s = s.with("coll_tuned_"+name+"_algorithm", algorithms[i].name)
			}
		}
		s.checkChoice = func(c collective, s scenario, got choice) error {
			return tunedAlgorithms[c.name][i].checkChoice(c, s, got)
		}
		check(t, s)
	}
}

func TestTunedAlone(t *testing.T) {
	s := setup{name: "defaults", calls: 4, checkChoice: func(_ collective, _ scenario, got choice) error {
		if got.component != "tuned" {
			return fmt.Errorf("%v ran", got)
		}
		return nil
	}}.with("coll", "tuned")
	large := s
	large.name, large.ranks, large.sizes, large.calls = "large", []int{4, 9}, []int{33_001}, 2
	large.collectives = []string{"bcast", "reduce", "allreduce"}
	check(t, s, large)
}
