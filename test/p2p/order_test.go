package p2p

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestOrderAcrossProtocols(t *testing.T) {
	messages := testenv.Pick(7_000, 70_000) // That is more than 16 bits can count.
	size := func(i int) int {
		if i%1000 == 0 {
			return large / 8
		}
		return 1
	}
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		numbers := make([]int, messages+large/8)
		if world.Rank() == 0 {
			sends := make([]mpi.Request, messages)
			for i := range numbers {
				numbers[i] = i
			}
			for i := range sends {
				sends[i] = world.Isend(mpi.Slice(numbers[i:][:size(i)]), 1, 0)
			}
			require.NoError(t, mpi.WaitAll(sends...))
			return
		}
		for i := range messages {
			status, err := world.Recv(mpi.Slice(numbers), 0, 0)
			if err != nil || numbers[0] != i || status.Count != size(i) {
				t.Fatalf("message %d: number %d, %+v, %v", i, numbers[0], status, err)
			}
		}
	})
}

func TestOldestMatchingReceiveWins(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			meet(t, world)
			for i, tag := range []int{5, 5, 6, 5, 5} {
				require.NoError(t, world.Send(mpi.Ptr(&i), 1, tag))
			}
			return
		}
		// Only the first half of meet, whose other half the wildcards would take.
		_, err := world.Recv(mpi.Buffer{}, 0, mpi.AnyTag)
		require.NoError(t, err)
		got := make([]int, 5)
		var receives []mpi.Request
		for i, route := range [][2]int{{mpi.AnySource, 6}, {0, mpi.AnyTag}, {0, 5}, {mpi.AnySource, mpi.AnyTag}, {mpi.AnySource, 5}} {
			receives = append(receives, world.Irecv(mpi.Ptr(&got[i]), route[0], route[1]))
		}
		require.NoError(t, world.Send(mpi.Buffer{}, 0, 1<<20))
		require.NoError(t, mpi.WaitAll(receives...))
		require.Equal(t, []int{2, 0, 1, 3, 4}, got)
	})
}

func TestOldestMatchingMessageWins(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		tags := []int{5, 6, 5, world.MaxTag(), 6}
		if world.Rank() == 0 {
			var sends []mpi.Request
			for i, tag := range tags {
				sends = append(sends, world.Isend(mpi.Slice(payload(i, []int{large, small}[i%2])), 1, tag))
			}
			meet(t, world)
			require.NoError(t, mpi.WaitAll(sends...))
			return
		}
		meet(t, world)
		for _, step := range [][3]int{{mpi.AnySource, 6, 1}, {0, mpi.AnyTag, 0}, {0, 6, 4}, {mpi.AnySource, mpi.AnyTag, 2}, {0, mpi.AnyTag, 3}} {
			i := step[2]
			status := expect(t, world, i, []int{large, small}[i%2], step[0], step[1])
			require.Equal(t, [2]int{0, tags[i]}, [2]int{status.Source, status.Tag})
		}
	})
}

func TestWildcardsMissCollectives(t *testing.T) {
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		r := world.Irecv(mpi.Slice(make([]byte, 64)), mpi.AnySource, mpi.AnyTag)
		sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
		require.NoError(t, err)
		require.Equal(t, 3, sum)
		require.True(t, r.Cancel())
		_, err = r.Wait()
		require.ErrorIs(t, err, mpi.ErrCanceled)
	})
}

func TestCancel(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			meet(t, world)
			require.NoError(t, world.Send(mpi.Ptr(new(77)), 1, 5))
			require.NoError(t, world.Ssend(mpi.Ptr(new(78)), 1, 5))
			meet(t, world)
			return
		}
		got := -1
		r := world.Irecv(mpi.Ptr(&got), 0, 5)
		require.True(t, r.Cancel())
		require.False(t, r.Cancel())
		_, err := r.Wait()
		require.ErrorIs(t, err, mpi.ErrCanceled)
		require.Equal(t, -1, got)

		meet(t, world)
		_, err = world.Recv(mpi.Ptr(&got), 0, 5)
		require.NoError(t, err)
		require.Equal(t, 77, got)

		r = world.Irecv(mpi.Ptr(&got), 0, 5)
		meet(t, world)
		require.False(t, r.Cancel(), "it has matched")
		require.NoError(t, mpi.WaitAll(r))
		require.Equal(t, 78, got)
	})
}

func TestProbe(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, n := range []int{0, small, large} {
			if world.Rank() == 0 {
				meet(t, world)
				send(t, world, 1, n, 1, 9)
				continue
			}
			_, found, err := world.Iprobe(mpi.AnySource, 9)
			require.NoError(t, err)
			require.False(t, found)
			meet(t, world)

			want := mpi.Status{Source: 0, Tag: 9, Bytes: n, Count: mpi.Undefined}
			status, err := world.Probe(t.Context(), mpi.AnySource, mpi.AnyTag)
			require.NoError(t, err)
			require.Equal(t, want, status)
			require.Equal(t, n/8, mpi.CountOf[float64](status))
			status, found, err = world.Iprobe(0, 9)
			require.NoError(t, err)
			require.True(t, found)
			require.Equal(t, want, status)
			expect(t, world, 1, n, 0, 9)
		}
	})
}

func TestMatchedProbeHidesTheMessage(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, n := range []int{0, small, large} {
			if world.Rank() == 0 {
				first := world.Issend(mpi.Slice(payload(1, n)), 1, 0)
				send(t, world, 2, n, 1, 0)
				meet(t, world)
				require.False(t, first.Test(), "a probe alone completes no synchronous send")
				meet(t, world)
				require.NoError(t, mpi.WaitAll(first))
				continue
			}
			m, err := world.Mprobe(t.Context(), 0, 0)
			require.NoError(t, err)
			expect(t, world, 2, n, 0, 0)
			none, err := world.Improbe(0, 0)
			require.NoError(t, err)
			require.Nil(t, none)
			meet(t, world)
			meet(t, world)

			_, err = m.Recv(mpi.Slice([]*int{nil}))
			require.ErrorIs(t, err, mpi.ErrBuffer)
			copied := *m
			got, err := mpi.AppendMessage([]byte{9}, m)
			require.NoError(t, err)
			requirePayload(t, 1, n, got[1:])
			_, err = copied.Irecv(mpi.Slice(got)).Wait()
			require.ErrorIs(t, err, mpi.ErrClosed)
		}
	})
}

func TestProbeEndsWithItsContext(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			meet(t, world)
			send(t, world, 1, small, 1, 0)
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		_, err := world.Mprobe(ctx, 0, 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		meet(t, world)
		_, err = world.Probe(t.Context(), 0, 0)
		require.NoError(t, err)
		_, err = world.Mprobe(ctx, 0, 0)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		_, _, err = mpi.RecvAppend[complex128](world, nil, 0, 0)
		require.ErrorIs(t, err, mpi.ErrBuffer, "40 bytes are two and a half")
		expect(t, world, 1, small, 0, 0)
	})
}

func TestEachMessageGoesToOneProber(t *testing.T) {
	const workers, messages = 6, 600
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			for i := range messages {
				send(t, world, i, i*97, 1, i)
			}
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		type result struct {
			tag  int
			data []byte
		}
		results := make(chan result, messages)
		wait := inParallel(t, workers, func(int) error {
			for {
				m, err := world.Mprobe(ctx, mpi.AnySource, mpi.AnyTag)
				if errors.Is(err, context.Canceled) {
					return nil
				}
				data, recvErr := mpi.AppendMessage[byte](nil, m)
				if err := errors.Join(err, recvErr); err != nil {
					return err
				}
				results <- result{m.Tag, data}
			}
		})
		seen := map[int]bool{}
		for range messages {
			r := <-results
			requirePayload(t, r.tag, r.tag*97, r.data)
			seen[r.tag] = true
		}
		cancel()
		wait()
		require.Len(t, seen, messages)
	})
}
