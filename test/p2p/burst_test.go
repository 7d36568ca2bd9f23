package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// The burst outgrows the caches, its buffers share cache lines, and its repeats take each protocol of a trial.
func TestLongBurstsArriveWhole(t *testing.T) {
	const messages, size, repeats = 40, 300_001, 4
	testfabric.On(t, testfabric.Named("vader"), 2, func(t *testing.T, world *mpi.Comm) {
		memory, requests := payload(world.Rank(), messages*size), make([]mpi.Request, messages)
		for range repeats {
			if world.Rank() == 1 {
				clear(memory)
			}
			meet(t, world)
			for i := range requests {
				if part := mpi.Slice(memory[i*size:][:size]); world.Rank() == 0 {
					requests[i] = world.Isend(part, 1, 0)
				} else {
					requests[i] = world.Irecv(part, 0, 0)
				}
			}
			require.NoError(t, mpi.WaitAll(requests...))
			requirePayload(t, 0, messages*size, memory)
		}
	})
}
