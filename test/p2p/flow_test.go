package p2p

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// Three ranks flood a fourth, which at first only probes for something else.
func TestFloodStaysWithinTheLimit(t *testing.T) {
	fabrics := append(testfabric.Named("self", "vader", "tcp"), testenv.Pick(nil, testfabric.Named("cm"))...)
	messages, limit := testenv.Pick(10_000, 40_000), testenv.Pick(16<<20, 64<<20)
	testfabric.On(t, testfabric.Sample(t, fabrics), 4, flood(messages, testenv.Pick[time.Duration](100, 300)*time.Millisecond, limit),
		mpi.WithParam("pml_ob1_unexpected_limit", strconv.Itoa(limit)))
}

func TestFloodOf6GBStaysWithinTheDefaultLimit(t *testing.T) {
	if !testenv.Long() || race.Enabled {
		t.Skip("slow: set STARLING_TEST_LONG, without -race")
	}
	testfabric.On(t, testfabric.Named("vader"), 4, flood(2_000_000, 5*time.Second, 256<<20))
}

func flood(messages int, deaf time.Duration, limit int) func(*testing.T, *mpi.Comm) {
	return func(t *testing.T, world *mpi.Comm) {
		var message [128]int
		if world.Rank() > 0 {
			for message[0] = 0; message[0] < messages; message[0]++ {
				if err := world.Send(mpi.Slice(message[:]), 0, 1); err != nil {
					t.Fatal(err)
				}
			}
			return
		}
		before := testenv.LiveHeap()
		for start := time.Now(); time.Since(start) < deaf; {
			_, found, err := world.Iprobe(mpi.AnySource, 2)
			require.True(t, err == nil && !found, "%v", err)
		}
		require.Less(t, testenv.LiveHeap()-before, limit)

		var next [4]int
		for i := range 3 * messages {
			status, err := world.Recv(mpi.Slice(message[:]), mpi.AnySource, 1)
			if err != nil || message[0] != next[status.Source] {
				t.Fatalf("after %v: got %d, %+v, %v", next, message[0], status, err)
			}
			next[status.Source]++
			if i%messages == messages/2 {
				require.Less(t, testenv.LiveHeap()-before, limit)
			}
		}
	}
}

// The sizes are those at which bookkeeping and rounding count most. A probe that waits adds to the former.
func TestLimitCoversBookkeeping(t *testing.T) {
	const limit = 4 << 20
	for size, messages := range map[int]int{0: 16_000, 3500: 1200} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			t.Parallel()
			testfabric.On(t, testenv.OneOf(t, testfabric.Named("vader", "cm")...), 2, func(t *testing.T, world *mpi.Comm) {
				message := mpi.Slice(make([]byte, size))
				require.NoError(t, world.Barrier())
				before := testenv.LiveHeap()
				require.NoError(t, world.Barrier())
				if world.Rank() == 1 {
					for range messages {
						require.NoError(t, world.Send(message, 0, 1))
					}
					return
				}
				ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
				defer cancel()
				_, err := world.Probe(ctx, mpi.AnySource, 2)
				require.ErrorIs(t, err, context.DeadlineExceeded)
				require.Less(t, testenv.LiveHeap()-before, limit)
				for range messages {
					_, err := world.Recv(message, 1, 1)
					require.NoError(t, err)
				}
			}, withLimit(limit))
		})
	}
}

func TestAwaitedMessagePassesAFlood(t *testing.T) {
	messages := testenv.Pick(4_000, 100_000)
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		numbers := make([]int, messages+128)
		if world.Rank() == 0 {
			var sends []mpi.Request
			for i := range messages {
				numbers[i] = i
			}
			for i := range messages {
				sends = append(sends, world.Isend(mpi.Slice(numbers[i:][:128]), 1, 1))
			}
			send(t, world, 1, 1024, 1, 2)
			require.NoError(t, mpi.WaitAll(sends...))
			return
		}
		expect(t, world, 1, 1024, 0, 2)
		for i := range messages {
			if _, err := world.Recv(mpi.Slice(numbers), 0, 1); err != nil || numbers[0] != i {
				t.Fatalf("message %d: got %d, %v", i, numbers[0], err)
			}
		}
	}, mpi.WithParam("pml_ob1_unexpected_limit", "1m"))
}

func withLimit(bytes int) mpi.Option {
	return mpi.WithParam("pml_base_unexpected_limit", strconv.Itoa(bytes))
}

// First all ranks flood rank 0 at once, and then each alone. A flood is received, or dropped with its
// communicator, and either way leaves the room to the next.
func TestLimitBoundsCompletedSends(t *testing.T) {
	const ranks, limit, size, count = 5, 1 << 20, 4000, 300
	fabrics := testfabric.Sample(t, testfabric.Named("self", "vader", "tcp", "cm", "ucx", "ucx-tcp"))
	for _, f := range fabrics {
		least := limit * 2 / 3
		if f.PML == "ucx" { // It keeps such a message in a buffer of twice its size.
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
