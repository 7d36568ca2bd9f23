package collectives

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/mpi"
)

// checkMismatch has one rank after another use other sizes than the rest. Then no rank may hang or
// write outside its buffers, some must get ErrMismatch, and the others the right result. The
// communicator must stay usable.
func checkMismatch(t *testing.T, s setup, ranks int) {
	const usual = 9
	t.Run(s.name, func(t *testing.T) {
		s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) {
			for _, c := range collectives {
				if !s.covers(c.name) || c.kind == coll.Barrier {
					continue
				}
				for odd := range ranks {
					scenario := newScenario(4*odd+1, ranks, usual)
					scenario.placement = apart
					if world.Rank() == odd {
						scenario.cells = []int{6, 11}[odd%2]
					}
					tryMismatch(t, c, newTrial(scenario, world))
				}
				trial := newTrial(newScenario(0, ranks, usual), world)
				require.NoError(t, errors.Join(c.run(trial), trial.verify()), c.name)
			}
		})
	})
}

func tryMismatch(t *testing.T, c collective, trial *trial) {
	err := c.run(trial)
	if err == nil {
		require.NoError(t, trial.verify(), "%s with %v", c.name, trial.scenario)
	} else {
		require.ErrorIs(t, err, mpi.ErrMismatch, "%s with %v", c.name, trial.scenario)
		for _, r := range trial.regions {
			require.NoError(t, r.verifyGuards())
		}
	}
	failed := 0
	if err != nil {
		failed = 1
	}
	all, err := mpi.AllgatherValue(trial.world, failed)
	require.NoError(t, err)
	require.Contains(t, all, 1, "%s with %v", c.name, trial.scenario)
}

func TestTunedMismatch(t *testing.T) {
	for _, s := range tunedSetups() {
		if s.covers("allreduce") {
			s.params["coll_tuned_allreduce_algorithm_segmentsize"] = "0" // The ranks must agree on the number of phases.
		}
		if !s.covers("barrier") {
			checkMismatch(t, s, 6)
		}
	}
}
