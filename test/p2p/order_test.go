package p2p

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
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
