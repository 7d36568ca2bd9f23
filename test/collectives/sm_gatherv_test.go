package collectives

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestSMGathervAndScatterv(t *testing.T) { checkInSM(t, "gatherv", "scatterv") }

// Rank 2's block is too long for a post, so it goes to rank 1 as a message that a later call could take.
func TestSMRevokesAfterAGathervToAnotherRoot(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		c, err := world.Dup()
		require.NoError(t, err)
		require.NoError(t, c.Barrier())
		blocks := mpi.Slice(make([]byte, 3*128)).Split(128, 128, 128)
		err = c.Gatherv(blocks, mpi.Slice(make([]byte, 128)), c.Rank()/2)
		if c.Rank() == 0 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		require.ErrorIs(t, c.Barrier(), mpi.ErrRevoked)
	}, mpi.WithParam("coll_sm_setup_after", "0"), mpi.WithParam("coll_sm_pair_limit", "64"))
}
