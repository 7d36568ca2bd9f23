package colltest

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mpi"
)

// A Plan says which calls to check. All ranks of a job call one of its methods, with equal Plans.
type Plan struct {
	// Collectives has names as in the parameters of coll/tuned, such as "reduce_scatter_block" and
	// "neighbor_alltoall". Nil means all.
	Collectives []string
	// Sizes take turns, and count the cells of a block, which have 8 bytes. Nil means a few up to 67.
	Sizes []int
	// Calls is how often Check calls each collective. With 0 it is enough for every root, size and layout,
	// and if STARLING_TEST_LONG is set, for every combination of layout, operation and manner.
	Calls int
	// LargeCases adds those inputs that other libraries have got wrong which take megabytes.
	LargeCases bool
	// Around, if set, is given each call of Check to run, so that it can see which algorithm takes it.
	Around func(c Call, run func() error) error
}

// A Call describes one call of a collective.
type Call struct {
	Collective   string
	Ranks, Cells int
	Commutative  bool // A reduction's operation commutes.
}

// A tester is a *testing.T, or a rank of the harness.
type tester = require.TestingT

// Covers reports whether the Plan has a collective.
func (p Plan) Covers(collective string) bool {
	return p.Collectives == nil || slices.Contains(p.Collectives, collective)
}

func (p Plan) collectives(t tester) []collective {
	covered := slices.DeleteFunc(slices.Clone(collectives), func(c collective) bool { return !p.Covers(c.name) })
	require.GreaterOrEqual(t, len(covered), len(p.Collectives), "not all of %q are distinct collectives", p.Collectives)
	return covered
}

func (p Plan) sizes() []int {
	if p.Sizes == nil {
		return []int{0, 1, 5, 48, 67} // Some are fewer than the ranks, and some a few short segments, whole or with a rest.
	}
	return p.Sizes
}

// Check compares each call's result with the model's, and then tries inputs that other libraries have got wrong.
func (p Plan) Check(t *testing.T, world *mpi.Comm) { p.check(t, world) }

func (p Plan) check(t tester, world *mpi.Comm) {
	sizes, calls := p.sizes(), max(world.Size(), 12)
	if testenv.Long() {
		calls = scenarioCycle
	}
	for _, c := range p.collectives(t) {
		comm := c.communicator(t, world)
		for i := range cmp.Or(p.Calls, calls) {
			serial := 5*world.Size() + i // Short runs on different ranks thus meet different combinations.
			s := newScenario(serial, world.Size(), sizes[(i+i/len(sizes))%len(sizes)])
			require.NoError(t, p.try(c, newTrial(s, comm)), "%s with %v", c.name, s)
		}
		require.NoError(t, comm.free())
	}
	for _, known := range knownCases {
		if p.Covers(known.collective) && slices.Contains(known.ranks, world.Size()) && (p.LargeCases || !known.large) {
			known.run(t, world)
		}
	}
}

func (p Plan) try(c collective, t *trial) error {
	run := func() error {
		if err := c.run(t); err != nil {
			return err
		}
		return t.verify()
	}
	if p.Around == nil {
		return run()
	}
	return p.Around(Call{c.name, t.ranks, t.cells, t.operation.commutative}, run)
}

// CheckMismatch has one rank after another use other sizes than the rest. Then no rank may hang or
// write outside its buffers, some must get ErrMismatch, and the others the right result. The
// communicator must stay usable. The job must run without mpi_check, which would find the mismatch first.
func (p Plan) CheckMismatch(t *testing.T, world *mpi.Comm) {
	const usual = 9
	for _, c := range p.collectives(t) {
		if c.name == "barrier" || c.onGraph {
			continue
		}
		for odd := range world.Size() {
			s := newScenario(4*odd+1, world.Size(), usual)
			s.placement = apart
			if s.uneven(odd) == 0 { // That rank's block of a Gatherv would be empty at any size.
				s.serial++
			}
			if world.Rank() == odd {
				s.cells = []int{6, 11}[odd%2]
			}
			tryMismatch(t, c, newTrial(s, communicator{world: world}))
		}
		trial := newTrial(newScenario(0, world.Size(), usual), communicator{world: world})
		require.NoError(t, errors.Join(c.run(trial), trial.verify()), c.name)
	}
}

func tryMismatch(t tester, c collective, trial *trial) {
	err := c.run(trial)
	if err == nil {
		require.NoError(t, trial.verify(), "%s with %v", c.name, trial.scenario)
	} else {
		require.ErrorIs(t, err, mpi.ErrMismatch, "%s with %v", c.name, trial.scenario)
		for _, r := range trial.regions {
			require.NoError(t, r.verifyGuards())
		}
	}
	failed, err := mpi.AllgatherValue(trial.world, err != nil)
	require.NoError(t, err)
	require.Contains(t, failed, true, "%s with %v", c.name, trial.scenario)
}
