package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func checkOrderAcrossProtocols(t *testing.T, world *mpi.Comm) {
	messages := testenv.Pick(7_000, 70_000) // That is more than 16 bits can count.
	size := func(i int) int {
		if i%1000 == 0 {
			return large / 8
		}
		return 1
	}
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
}

func checkOldestMatchingReceiveWins(t *testing.T, world *mpi.Comm) {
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
}

func checkOldestMatchingMessageWins(t *testing.T, world *mpi.Comm) {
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

func checkCancel(t *testing.T, world *mpi.Comm) {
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
}
