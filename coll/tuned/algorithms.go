package tuned

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/mca"
)

// needs is a set of conditions on a call.
type needs uint8

const (
	commutative needs = 1 << iota
	powerOfTwo
	evenRanks
	twoRanks
	sharedCores // All ranks compete for the processors of one machine, so the least work wins.
)

// met returns the conditions that a number of ranks meets.
func met(ranks int) (n needs) {
	if ranks&(ranks-1) == 0 {
		n |= powerOfTwo
	}
	if ranks%2 == 0 {
		n |= evenRanks
	}
	if ranks == 2 {
		n |= twoRanks
	}
	return n
}

// An algorithm is one way to run a collective whose functions have type F.
type algorithm[F any] struct {
	name  string
	run   F
	needs needs // It is chosen only for calls that meet these.
}

// An algorithmSet says how users and tables choose among the algorithms of a collective.
type algorithmSet struct {
	name string // Parameters and rules files use this name.
	id   int    // Open MPI's rules files use this number.
	// names has the names that users may give, in the order of their numbers from 1. They are Open MPI's, so a new
	// one goes last. "a=b" lets algorithm b serve those who ask for a.
	names []string
	// defaults is the built-in table. Its last rule fits every call.
	defaults []rule
	// These say whether any of the algorithms has the option segment, fanout or requests, which then gets a parameter.
	segmented, branching, batched bool

	// The rest is filled in by declare.
	algorithms                                 []string
	needs                                      []needs
	choice                                     *mca.Param[string]
	segment, treeFanout, chainFanout, requests *mca.Param[int]
}

// A collective is an algorithmSet with the functions that it chooses among.
type collective[F any] struct {
	*algorithmSet
	runs []F
}

// declare joins a collective's names and rules to its algorithms, and declares its parameters.
func declare[F any](set algorithmSet, algorithms []algorithm[F]) collective[F] {
	k := collective[F]{algorithmSet: &set, runs: make([]F, len(algorithms))}
	set.algorithms, set.needs = make([]string, len(algorithms)), make([]needs, len(algorithms))
	for i, a := range algorithms {
		set.algorithms[i], set.needs[i], k.runs[i] = a.name, a.needs, a.run
	}
	set.defaults = slices.Clone(set.defaults)
	for i := range set.defaults {
		set.bind(&set.defaults[i])
	}
	set.declareParams()
	return k
}

// choose applies the first rule that fits a call, and returns its algorithm.
func (k *collective[F]) choose(m *communicator, bytes int, commutes bool) (run F, ok bool) {
	conditions := m.conditions
	if commutes {
		conditions |= commutative
	}
	r := firstFit(m.tables[k.id], m.call.Size(), bytes, conditions)
	if r == nil {
		return run, false
	}
	m.call.options = r.options
	m.call.Announce(r.use)
	return k.runs[r.index], true
}

// bind looks up a rule's algorithm, and adds what that needs to the rule's conditions.
func (set *algorithmSet) bind(r *rule) {
	r.index = slices.Index(set.algorithms, r.use)
	r.when |= set.needs[r.index]
}

// builtIn is the name of choice 0, which leaves the decision to the table.
const builtIn = "ignore"

// choices returns the names that users may give, indexed by their numbers.
func (set *algorithmSet) choices() []string {
	choices := append(make([]string, 0, 1+len(set.names)), builtIn)
	for _, entry := range set.names {
		name, _, _ := strings.Cut(entry, "=")
		choices = append(choices, name)
	}
	return choices
}

// add appends a user's rule for the algorithm of that number, unless it is the built-in choice.
func (set *algorithmSet) add(rules []rule, r rule, number int) []rule {
	if number == 0 {
		return rules
	}
	entry := set.names[number-1]
	r.use = entry[strings.Index(entry, "=")+1:]
	set.bind(&r)
	return append(rules, r)
}

func (set *algorithmSet) describeChoices() string {
	var parts []string
	for number, name := range set.choices() {
		parts = append(parts, fmt.Sprint(number, " ", name))
	}
	return strings.Join(parts, ", ")
}

func (set *algorithmSet) declareParams() {
	choices := make([]mca.Choice, 0, 1+len(set.names))
	for number, name := range set.choices() {
		choices = append(choices, mca.Choice{Number: number, Name: name})
	}
	name := "coll_tuned_" + set.name + "_algorithm"
	set.choice = mca.Enum(name, builtIn, "the "+set.name+" algorithm to use wherever it applies", choices...).Level(5).Agreed()
	if set.segmented {
		set.segment = mca.Size(name+"_segmentsize", 0,
			"bytes in a segment of the forced "+set.name+" algorithm; 0 leaves it to the algorithm").Range(0, maxSegment).Level(5).Agreed()
	}
	if set.branching {
		set.treeFanout = mca.Int(name+"_tree_fanout", defaultFanout, "radix of a forced knomial "+set.name).
			Alias(name+"_knomial_radix").Range(0, maxFanout).Level(5).Agreed()
		set.chainFanout = mca.Int(name+"_chain_fanout", defaultFanout, "number of chains in a forced chain "+set.name).
			Range(0, maxFanout).Level(5).Agreed()
	}
	if set.batched {
		set.requests = mca.Int(name+"_max_requests", 0,
			"exchanges that a forced linear_sync "+set.name+" keeps open; 0 leaves it to the algorithm").Range(0, maxFanout).Level(5).Agreed()
	}
}

// forced returns the rule that the parameters make, if they make one.
func (set *algorithmSet) forced(params *mca.Params) []rule {
	var r rule
	name := set.choice.In(params)
	if name == builtIn {
		return nil
	}
	if set.segmented {
		r.segment = set.segment.In(params)
	}
	if set.branching {
		r.fanout = set.treeFanout.In(params)
		if name == "chain" {
			r.fanout = set.chainFanout.In(params)
		}
	}
	if set.batched {
		r.requests = set.requests.In(params)
	}
	return set.add(nil, r, slices.Index(set.choices(), name))
}
