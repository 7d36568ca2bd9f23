package mpigob_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
)

type tree struct {
	Name     string
	Children map[string]*tree
}

func treeOf(rank int) *tree {
	if rank == 1 {
		return nil
	}
	return &tree{strings.Repeat("x", rank*50_000), map[string]*tree{"a": {Name: fmt.Sprint(rank)}}}
}

func roundTrip[T any](t *testing.T, world *mpi.Comm, v T) {
	t.Helper()
	if world.Rank() == 0 {
		require.NoError(t, mpigob.Send(world, v, 1, 3))
		require.NoError(t, mpigob.Send(world, v, 1, 4))
		return
	}
	got, status, err := mpigob.Recv[T](world, mpi.AnySource, mpi.AnyTag)
	require.NoError(t, err)
	require.Equal(t, v, got)
	require.Equal(t, 3, status.Tag)

	m, err := world.Mprobe(t.Context(), 0, 4)
	require.NoError(t, err)
	got, err = mpigob.Decode[T](m)
	require.NoError(t, err)
	require.Equal(t, v, got)
}

func TestSendAndRecv(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		roundTrip(t, world, "")
		roundTrip(t, world, treeOf(2))
		roundTrip(t, world, treeOf(1))
		roundTrip(t, world, new(0))
		roundTrip[any](t, world, []string{"a", "b"})
		roundTrip[any](t, world, nil)

		v, status, err := mpigob.Recv[string](world, mpi.ProcNull, 0)
		require.NoError(t, err)
		require.Equal(t, []any{"", mpi.ProcNull}, []any{v, status.Source})
	})
}

func TestCollectives(t *testing.T) {
	want := []*tree{treeOf(0), treeOf(1), treeOf(2)}
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		mine := treeOf(world.Rank())
		all, err := mpigob.Allgather(world, mine)
		require.NoError(t, err)
		require.Equal(t, want, all)
		for root := range world.Size() {
			got, err := mpigob.Bcast(world, mine, root)
			require.NoError(t, err)
			require.Equal(t, want[root], got)

			all, err = mpigob.Gather(world, mine, root)
			require.NoError(t, err)
			require.Equal(t, map[bool][]*tree{true: want}[world.Rank() == root], all)

			got, err = mpigob.Scatter(world, all, root)
			require.NoError(t, err)
			require.Equal(t, mine, got)
		}
	})
}

func TestBadValuesLeaveNobodyWaiting(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		mine := []any{make(chan int), 5}[world.Rank()]
		_, bcast := mpigob.Bcast(world, mine, 0)
		_, gather := mpigob.Gather(world, mine, 1)
		_, allgather := mpigob.Allgather(world, mine)
		_, scatter := mpigob.Scatter(world, []int{1, 2, 3}, 0)
		send := mpigob.Send(world, []*int{nil}, 0, 0)
		for _, err := range []error{bcast, gather, allgather, scatter, send} {
			require.ErrorIs(t, err, mpi.ErrBuffer)
			require.ErrorContains(t, err, fmt.Sprintf("mpi: rank %d: mpigob.", world.Rank()))
		}
		require.ErrorIs(t, mpigob.Send(nil, make(chan int), 0, 0), mpi.ErrBuffer)
		_, err := mpigob.Bcast(world, 1, 2)
		require.ErrorIs(t, err, mpi.ErrRank)

		if world.Rank() == 0 {
			require.NoError(t, mpigob.Send(world, "text", 1, 0))
			require.NoError(t, world.Send(mpi.Slice([]byte{1, 2}), 1, 0))
			return
		}
		_, _, err = mpigob.Recv[int](world, 0, 0)
		require.ErrorContains(t, err, "cannot decode the value of rank 0 as a int")
		_, _, err = mpigob.Recv[int](world, 0, 0)
		require.ErrorContains(t, err, "not sent by mpigob")
	})
}
