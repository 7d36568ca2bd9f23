package collectives

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

func inBothForms(t *testing.T, s setup, ranks int, body func(*testing.T, *mpi.Comm, *witness)) {
	t.Run("goroutines", func(t *testing.T) { s.launch(t, ranks, body) })
	s.processes = true
	t.Run("processes", func(t *testing.T) { s.launch(t, ranks, body) })
}

// Each rank in turn is so late that the others sleep: first for its post, and then for it to make room.
func TestSMWakesSleepers(t *testing.T) {
	inBothForms(t, onBoard(""), 3, func(t *testing.T, world *mpi.Comm, _ *witness) {
		for late := range world.Size() {
			dawdle := func() {
				if world.Rank() == late {
					time.Sleep(15 * time.Millisecond)
				}
			}
			dawdle()
			sum, err := mpi.AllreduceValue(world, late, mpi.Sum)
			require.NoError(t, err)
			require.Equal(t, 3*late, sum)

			dawdle()
			root := (late + 1) % world.Size()
			for i := range 50 {
				got := i * (world.Rank() - root + 1)
				require.NoError(t, world.Bcast(mpi.Ptr(&got), root))
				require.Equal(t, i, got)
			}
		}
	})
}

// Rank 1 cannot join the barrier until rank 0, which is in it, has taken its message.
func TestSMLetsMessagesMove(t *testing.T) {
	inBothForms(t, onBoard(""), 2, func(t *testing.T, world *mpi.Comm, _ *witness) {
		require.NoError(t, world.Barrier())
		long := mpi.Slice(make([]byte, 4<<20))
		var r mpi.Request
		if world.Rank() == 0 {
			r = world.Irecv(long, 1, 0)
		} else {
			require.NoError(t, world.Ssend(long, 0, 0))
		}
		require.NoError(t, world.Barrier())
		require.NoError(t, mpi.WaitAll(r))
	})
}
