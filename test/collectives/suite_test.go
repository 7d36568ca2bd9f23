package collectives

import (
	"fmt"
	"maps"
	"runtime/debug"
	"testing"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The model makes much garbage, and keeps little.
	m.Run()
}

func allRanks() []int {
	if testenv.Long() {
		return []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17}
	}
	return []int{2, 3, 4, 5, 6, 7, 8, 9} // colltest runs each component on 1 and on 17.
}

// segmentBytes is a segment size for colltest's default sizes. It is not a whole number of cells.
const segmentBytes = "100"

// A setup is a set of parameters under which collectives are checked.
type setup struct {
	name      string
	params    map[string]string
	ranks     []int // If nil, it is allRanks.
	processes bool

	// These are as in colltest.Plan.
	collectives []string
	sizes       []int
	calls       int
	largeCases  bool

	// checkChoice returns what is wrong with the choice that was made for a call on two or more ranks. If
	// nil, any choice will do.
	checkChoice func(c colltest.Call, got choice) error
}

// with returns s with one more parameter.
func (s setup) with(name, value string) setup {
	params := map[string]string{name: value}
	maps.Copy(params, s.params)
	s.params = params
	return s
}

func (s setup) plan() colltest.Plan {
	return colltest.Plan{Collectives: s.collectives, Sizes: s.sizes, Calls: s.calls, LargeCases: s.largeCases}
}

// check runs each setup's collectives against the model, and then the known cases.
func check(t *testing.T, setups ...setup) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			ranks := s.ranks
			if ranks == nil {
				ranks = allRanks()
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
	plan := s.plan()
	plan.Around = func(c colltest.Call, run func() error) error {
		w.take()
		err := run()
		got := w.take()
		if err != nil {
			return fmt.Errorf("by %v: %w", got, err)
		}
		if s.checkChoice == nil || c.Ranks == 1 {
			return nil
		}
		return s.checkChoice(c, got)
	}
	plan.Check(t, world)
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
