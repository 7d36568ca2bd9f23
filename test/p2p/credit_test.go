package p2p

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func withLimit(bytes int) mpi.Option {
	return mpi.WithParam("pml_base_unexpected_limit", strconv.Itoa(bytes))
}

// First all ranks flood rank 0 at once, and then each alone. A flood is received, or dropped with its
// communicator, and either way leaves the room to the next.
func TestLimitBoundsCompletedSends(t *testing.T) {
	const ranks, limit, size, count = 5, 1 << 20, 4000, 300
	fabrics := testfabric.Usual(testfabric.Named("self", "vader", "tcp", "cm", "ucx", "ucx-tcp"))
	for _, f := range fabrics {
		least := limit * 2 / 3
		if f.PML == "ucx" { // which keeps such a message in a buffer of twice its size
			least = limit / 4
		}
		testfabric.On(t, []testfabric.Fabric{f}, ranks, func(t *testing.T, world *mpi.Comm) {
			me, buffer := world.Rank(), mpi.Slice(make([]byte, size))
			for round, senders := range [][]int{{1, 2, 3, 4}, {1}, {2}, {0}, {4}} {
				c, err := world.Split(0, -me)
				require.NoError(t, err)
				var sends []mpi.Request
				for _, sender := range senders {
					for i := 0; sender == me && i < count; i++ {
						sends = append(sends, c.Isend(buffer, ranks-1, 1))
					}
				}
				// When this has been received, each send before it has either completed or become synchronous.
				last := c.Issend(mpi.Buffer{}, ranks-1, 2)
				for i := 0; me == 0 && i < ranks; i++ {
					_, err := c.Recv(mpi.Buffer{}, mpi.AnySource, 2)
					require.NoError(t, err)
				}
				require.NoError(t, mpi.WaitAll(last))
				completed := 0
				for _, r := range sends {
					if r.Test() {
						completed += size
					}
				}
				completed, err = mpi.AllreduceValue(world, completed, mpi.Sum)
				require.NoError(t, err)
				require.LessOrEqual(t, completed, limit, "round %d", round)
				require.Greater(t, completed, least, "round %d", round)

				for i := 0; me == 0 && round%2 == 0 && i < count*len(senders); i++ {
					_, err := c.Recv(buffer, mpi.AnySource, 1)
					require.NoError(t, err)
				}
				require.NoError(t, c.Free())
				require.NoError(t, mpi.WaitAll(sends...))
				require.NoError(t, world.Barrier())
			}
		}, withLimit(limit))
	}
}

// The limit leaves each rank less credit of its own than one message takes, as a huge job does.
func TestSmallSendsAreBufferedWithoutBaseCredit(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, size := range []int{800, 8} {
			for tag := range 20 {
				send(t, world, tag, size, 1-world.Rank(), tag)
				expect(t, world, tag, size, 1-world.Rank(), tag)
			}
		}
	}, withLimit(24<<10))
}

// Messages that arrive after Free give their credit back too, or these sends would become synchronous.
func TestMessagesForAFreedCommunicatorTakeNoCredit(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		peer := 1 - world.Rank()
		for _, freer := range []int{0, 1} {
			c, err := world.Dup()
			require.NoError(t, err)
			if world.Rank() == freer {
				require.NoError(t, c.Free())
			}
			require.NoError(t, world.Barrier())
			for i := 0; world.Rank() != freer && i < 300; i++ {
				send(t, c, i, 500, peer, 0)
			}
			require.NoError(t, world.Barrier())
		}
		for tag := range 8 {
			send(t, world, tag, 500, peer, tag)
		}
		for tag := range 8 {
			expect(t, world, tag, 500, peer, tag)
		}
	}, withLimit(128<<10))
}

// At the limit each message asks for credit, which has the receiver look for those of freed communicators.
func TestDialogueBehindAFlood(t *testing.T) {
	const count = 500
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		freed, err := world.Dup()
		require.NoError(t, err)
		if world.Rank() == 0 {
			require.NoError(t, freed.Free())
		}
		var sends []mpi.Request
		for i := 0; world.Rank() == 1 && i < count; i++ {
			sends = append(sends, world.Isend(mpi.Ptr(new(i)), 0, 1), freed.Isend(mpi.Ptr(new(-i)), 0, 1))
		}
		for i := range 20 {
			if world.Rank() == 1 {
				send(t, world, i, 8, 0, 2)
			} else {
				expect(t, world, i, 8, 1, 2)
			}
		}
		for i := 0; world.Rank() == 0 && i < count; i++ {
			var got int
			_, err := world.Recv(mpi.Ptr(&got), mpi.AnySource, mpi.AnyTag)
			require.NoError(t, err)
			require.Equal(t, i, got)
		}
		require.NoError(t, mpi.WaitAll(sends...))
	}, withLimit(128<<10))
}
