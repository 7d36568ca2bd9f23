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

// A setup is a set of parameters under which collectives are checked.
type setup struct {
	name      string
	params    map[string]string
	ranks     []int // If nil, it is allRanks. A brief run takes two of them.
	processes bool

	colltest.Plan

	// allows reports whether a choice is right for a call on two or more ranks. If nil, any will do.
	allows func(c colltest.Call, got choice) bool
}

// with returns s with one more parameter.
func (s setup) with(name, value string) setup {
	params := map[string]string{name: value}
	maps.Copy(params, s.params)
	s.params = params
	return s
}

// check runs each setup's collectives against the model, and then the known cases.
func check(t *testing.T, setups ...setup) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			ranks := s.ranks
			if ranks == nil {
				ranks = allRanks()
			}
			if testenv.Brief() && len(ranks) > 2 {
				ranks = []int{ranks[0], ranks[len(ranks)/2]}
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
	s.Around = func(c colltest.Call, run func() error) error {
		w.take()
		err := run()
		switch got := w.take(); {
		case err != nil:
			return fmt.Errorf("by %v: %w", got, err)
		case s.allows != nil && c.Ranks > 1 && !s.allows(c, got):
			return fmt.Errorf("%v ran, which is the wrong choice", got)
		}
		return nil
	}
	s.Check(t, world)
}

// checkMismatch has one rank after another use other sizes than the rest.
func checkMismatch(t *testing.T, s setup, ranks int) {
	t.Run(s.name, func(t *testing.T) {
		s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) { s.CheckMismatch(t, world) })
	})
}

// TestDefaults checks what a user gets without parameters, at sizes on both sides of the tables' limits.
func TestDefaults(t *testing.T) {
	check(t,
		setup{name: "small", Plan: colltest.Plan{LargeCases: true}},
		setup{name: "medium", ranks: testenv.First(2, 2, 9, 3, 8), Plan: colltest.Plan{Sizes: []int{601}, Calls: 4}},
		setup{name: "large", ranks: testenv.First(1, 2, 3), Plan: colltest.Plan{Sizes: []int{40_003}, Calls: 2}},
		setup{name: "no unexpected payloads", ranks: []int{3, 8}}.with("pml_ob1_unexpected_limit", "0"),
		setup{name: "without tuned in the list", ranks: []int{3}, Plan: colltest.Plan{Calls: 2}}.with("coll", "observer"),
	)
}

func TestDefaultsAsProcesses(t *testing.T) {
	check(t,
		setup{name: "small", processes: true, ranks: testenv.First(1, 5, 2), Plan: colltest.Plan{LargeCases: true}},
		setup{name: "large", processes: true, ranks: []int{2}, Plan: colltest.Plan{Sizes: []int{20_003}, Calls: 4}},
		setup{name: "no unexpected payloads", processes: true, ranks: []int{4}, Plan: colltest.Plan{Calls: 4}}.with("pml_ob1_unexpected_limit", "0"),
	)
}
