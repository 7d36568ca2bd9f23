package collectives

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestSMAlltoallv(t *testing.T) { checkInSM(t, "alltoallv") }

// Rank 1 sends a block that travels in the post where rank 0 expects a message, and the other way round.
func TestSMAlltoallvWithSizesAcrossTheLimit(t *testing.T) {
	for _, ranks := range []int{2, 3} {
		setup{}.with("coll_sm_setup_after", "0").launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) {
			const long = 1 << 18
			for _, sizes := range [][2]int{{1, long}, {long, 1}, {0, long}, {long, 0}, {long, long + 1}, {1, 2}} {
				in, out := slices.Repeat([]int{long}, ranks), slices.Repeat([]int{long}, ranks)
				switch world.Rank() {
				case 0:
					in[1] = sizes[0]
				case 1:
					out[0] = sizes[1]
				}
				dst, src := make([]mpi.Buffer, ranks), make([]mpi.Buffer, ranks)
				for i := range ranks {
					dst[i], src[i] = mpi.Slice(make([]byte, in[i])), mpi.Slice(make([]byte, out[i]))
				}
				if err := world.Alltoallv(dst, src); world.Rank() == 0 {
					require.ErrorIs(t, err, mpi.ErrMismatch, "%v", sizes)
				}
				requireUsable(t, world)
			}
		})
	}
}

func TestSMGathervAndScatterv(t *testing.T) { checkInSM(t, "gatherv", "scatterv") }

// Rank 2's block is too long for a post, so it goes to rank 1 as a message that a later call could take.
func TestSMRevokesAfterAGathervToAnotherRoot(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		c := dup(t, world)
		require.NoError(t, c.Barrier())
		blocks := mpi.Slice(make([]byte, 3*128)).Split(128, 128, 128)
		if err := c.Gatherv(blocks, mpi.Slice(make([]byte, 128)), c.Rank()/2); c.Rank() == 0 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		require.ErrorIs(t, c.Barrier(), mpi.ErrRevoked)
	}, mpi.WithParam("coll_sm_setup_after", "0"), mpi.WithParam("coll_sm_pair_limit", "16"))
}

func TestSMAllgatherv(t *testing.T) { checkInSM(t, "allgatherv") }
