package collectives

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The model makes much garbage, and keeps little.
	m.Run()
}

var (
	allRanks = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17}
	// smallSizes are in cells a block: none, one, fewer than the ranks, and several segments of
	// segmentBytes, both whole and with a rest.
	smallSizes = []int{0, 1, 5, 48, 67}
)

// segmentBytes is a segment size for smallSizes. It is not a whole number of cells.
const segmentBytes = "100"

// A setup is a set of parameters under which collectives are checked.
type setup struct {
	name        string
	params      map[string]string
	collectives []string // These are names, and nil means all.
	ranks       []int    // If nil, it is allRanks.
	sizes       []int    // If nil, it is smallSizes.
	// calls is how many scenarios a collective gets, whose sizes take turns. With 0 it is enough for
	// every root, size and layout, and in a long run for every combination in scenarioCycle.
	calls      int
	processes  bool
	largeCases bool // The known cases that take megabytes run too.
	// checkChoice returns what is wrong with the choice that was made for a call on two or more ranks. If
	// nil, any choice will do.
	checkChoice func(c collective, s scenario, got choice) error
}

// with returns s with one more parameter.
func (s setup) with(name, value string) setup {
	params := map[string]string{name: value}
	maps.Copy(params, s.params)
	s.params = params
	return s
}

func (s setup) covers(collective string) bool {
	return s.collectives == nil || slices.Contains(s.collectives, collective)
}

// check runs each setup's collectives against the model, and then the known cases.
func check(t *testing.T, setups ...setup) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			ranks := s.ranks
			if ranks == nil {
				ranks = allRanks
			}
			for _, n := range ranks {
				t.Run(fmt.Sprint(n, "_ranks"), func(t *testing.T) { s.launch(t, n, s.checkRank) })
			}
		})
	}
}

// launch runs body on each rank of a job with the setup's parameters.
func (s setup) launch(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm, *observer)) {
	job := t.Name()
	opts := []mpi.Option{mpi.WithParam(observerJob.Name(), job)}
	for name, value := range s.params {
		opts = append(opts, mpi.WithParam(name, value))
	}
	run := testfabric.Run
	if s.processes {
		run = testfabric.RunProcs
	}
	run(t, ranks, func(t *testing.T, world *mpi.Comm) { body(t, world, observerOf(job, world.Rank())) }, opts...)
}

func (s setup) checkRank(t *testing.T, world *mpi.Comm, w *observer) {
	sizes, calls := s.sizes, s.calls
	if sizes == nil {
		sizes = smallSizes
	}
	if calls == 0 {
		if calls = max(world.Size(), 12); testenv.Long() {
			calls = scenarioCycle
		}
	}
	for _, c := range collectives {
		if !s.covers(c.name) {
			continue
		}
		for i := range calls {
			serial := 5*world.Size() + i // Short runs on different ranks thus meet different combinations.
			scenario := newScenario(serial, world.Size(), sizes[(i+i/len(sizes))%len(sizes)])
			if err := s.try(c, scenario, world, w); err != nil {
				t.Fatalf("%s with %v: %v", c.name, scenario, err)
			}
		}
	}
	for _, known := range knownCases {
		if s.covers(known.collective) && slices.Contains(known.ranks, world.Size()) && (s.largeCases || !known.large) {
			known.run(t, world)
		}
	}
}

func (s setup) try(c collective, scenario scenario, world *mpi.Comm, w *observer) error {
	trial := newTrial(scenario, world)
	if err := c.run(trial); err != nil {
		return err
	}
	got := w.take()
	if err := trial.verify(); err != nil {
		return fmt.Errorf("by %v: %w", got, err)
	}
	if s.checkChoice == nil || world.Size() == 1 {
		return nil
	}
	return s.checkChoice(c, scenario, got)
}

// TestDefaults checks what a user gets without parameters, at sizes on both sides of the tables' limits.
func TestDefaults(t *testing.T) {
	check(t,
		setup{name: "small", largeCases: true},
		setup{name: "medium", ranks: []int{2, 3, 8, 9}, sizes: []int{601}, calls: 4},
		setup{name: "large", ranks: []int{2, 3}, sizes: []int{40_003}, calls: 2},
		setup{name: "no unexpected payloads", ranks: []int{3, 8}}.with("pml_ob1_unexpected_limit", "0"),
		setup{name: "without tuned in the list", ranks: []int{3}, calls: 2}.with("coll", "observer"),
	)
}

func TestDefaultsAsProcesses(t *testing.T) {
	check(t,
		setup{name: "small", processes: true, ranks: []int{2, 5}, largeCases: true},
		setup{name: "large", processes: true, ranks: []int{2}, sizes: []int{20_003}, calls: 4},
		setup{name: "no unexpected payloads", processes: true, ranks: []int{4}, calls: 4}.with("pml_ob1_unexpected_limit", "0"),
	)
}
