package p2p

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// Three ranks flood a fourth, which at first only probes for something else.
func TestFloodStaysWithinTheLimit(t *testing.T) {
	fabrics := append(testfabric.Named("self", "vader", "tcp"), testenv.Pick(nil, testfabric.Named("cm"))...)
	testfabric.On(t, fabrics, 4, flood(40_000, 300*time.Millisecond, 64<<20),
		mpi.WithParam("pml_ob1_unexpected_limit", "64m"))
}

func TestFloodOf6GBStaysWithinTheDefaultLimit(t *testing.T) {
	if !testenv.Long() || testenv.Race {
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
			testfabric.On(t, testfabric.Named("vader", "cm"), 2, func(t *testing.T, world *mpi.Comm) {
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
