package collectives

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll/colltest"
	"github.com/starling-mpi/starling/mpi"
)

// checkInSM has coll/sm take every call of some collectives, in one step and in many, with and without a mismatch.
func checkInSM(t *testing.T, collectives ...string) {
	s := inSharedMemory("short fragments").with("coll_sm_fragment_size", "320") // It just holds the sizes of 17 blocks.
	s.Collectives, s.Sizes = collectives, []int{0, 1, 2, 5, 6, 48, 67, 403}
	whole := inSharedMemory("whole fragments")
	whole.Collectives, whole.ranks, whole.Sizes, whole.Calls = collectives, []int{2, 5}, []int{3, 2801, 20_003}, 3
	processes := s
	processes.name, processes.processes, processes.ranks = "processes", true, []int{2, 3}
	check(t, s, whole, processes)
	for _, ranks := range []int{2, 6} {
		checkMismatch(t, s, ranks)
		checkMismatch(t, whole, ranks)
	}
}

func TestSMGatherAndScatter(t *testing.T) {
	checkInSM(t, "gather", "scatter")
	long := setup{name: "long blocks", ranks: []int{2, 3}}.with("coll_sm_setup_after", "0").with("coll_sm_pair_limit", "16")
	long.Collectives, long.Sizes = []string{"gather", "scatter"}, []int{8, 9}
	long.allows = func(c colltest.Call, got choice) bool { return (got.component == "tuned") == (c.Cells > 8) }
	check(t, long)
}

// Rank 0 expects so much that it waits for messages, while the others post in shared memory and go on.
func TestSMGatherAndScatterWhoseSendersHaveNothing(t *testing.T) {
	s := setup{}.with("coll_sm_setup_after", "0").with("coll_base_mismatch_grace", "20ms")
	s.launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		n := []int{1 << 16, 0, 0}[world.Rank()]
		block, all := mpi.Slice(make([]int, n)), mpi.Slice(make([]int, 3*n))
		for _, call := range []func(*mpi.Comm) error{
			func(c *mpi.Comm) error { return c.Gather(all, block, 0) },
			func(c *mpi.Comm) error { return c.Scatter(block, all, 1) },
		} {
			c := dup(t, world)
			if err := call(c); c.Rank() == 0 {
				require.ErrorIs(t, err, mpi.ErrMismatch)
			}
			requireUsable(t, world)
		}
	})
}
