package collectives

import (
	"testing"

	"github.com/starling-mpi/starling/mpi"
)

func checkMismatch(t *testing.T, s setup, ranks int) {
	t.Run(s.name, func(t *testing.T) {
		s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) { s.plan().CheckMismatch(t, world) })
	})
}

func TestTunedMismatch(t *testing.T) {
	for _, s := range tunedSetups() {
		s.params["coll_tuned_allreduce_algorithm_segmentsize"] = "0" // The ranks must agree on the number of phases.
		checkMismatch(t, s, 6)
	}
}
