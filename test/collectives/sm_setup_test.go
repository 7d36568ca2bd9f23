package collectives

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

// barrierComponent runs a barrier, and returns the component that took it.
func barrierComponent(t *testing.T, c *mpi.Comm, w *observer) string {
	w.take()
	require.NoError(t, c.Barrier())
	return w.take().component
}

func dup(t *testing.T, c *mpi.Comm) *mpi.Comm {
	child, err := c.Dup()
	require.NoError(t, err)
	return child
}

func TestSMWaitsUntilACommunicatorIsInUse(t *testing.T) {
	setup{}.launch(t, 3, func(t *testing.T, world *mpi.Comm, w *observer) {
		for range 8 {
			require.Equal(t, "tuned", barrierComponent(t, world, w))
		}
		require.Equal(t, "sm", barrierComponent(t, world, w))
	})
}

// Only ranks 0 and 1 are at their limit, but all must keep to messages.
func TestSMFallsBackOnAllRanks(t *testing.T) {
	inBothForms(t, inSharedMemory("").with("coll_sm_max_communicators", "2"), 4, func(t *testing.T, world *mpi.Comm, w *observer) {
		require.Equal(t, "sm", barrierComponent(t, world, w))
		half, err := world.Split(world.Rank()/2, 0)
		require.NoError(t, err)
		if world.Rank() < 2 {
			require.Equal(t, "sm", barrierComponent(t, half, w))
		}
		refused := dup(t, world)
		require.Equal(t, "tuned", barrierComponent(t, refused, w))
		requireUsable(t, refused)

		require.NoError(t, half.Free())
		require.Equal(t, "sm", barrierComponent(t, dup(t, world), w))
		require.Equal(t, "tuned", barrierComponent(t, refused, w))
	})
}

// Each rank starts the calls in an order of its own, so it waits on many segments at once.
func TestSMOnManyCommunicatorsAtOnce(t *testing.T) {
	const count = 24
	s := setup{}.with("coll_sm_setup_after", "1").with("coll_sm_fragment_size", "1k")
	inBothForms(t, s, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		comms := make([]*mpi.Comm, count)
		for i := range comms {
			comms[i] = dup(t, world)
		}
		for round := range 6 {
			sums, requests := make([]int, count), make([]mpi.Request, count)
			for j := range count {
				i := (j + 7*world.Rank()) % count
				sums[i] = i*round + world.Rank()
				requests[i] = comms[i].Iallreduce(mpi.Ptr(&sums[i]), mpi.Ptr(&sums[i]), mpi.Sum)
			}
			require.NoError(t, mpi.WaitAll(requests...))
			for i, sum := range sums {
				require.Equal(t, 3*i*round+3, sum)
			}
		}
	})
}
