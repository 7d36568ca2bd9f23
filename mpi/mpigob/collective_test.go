package mpigob_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
)

func TestAlltoallAndAllreduce(t *testing.T) {
	for _, ranks := range []int{1, 2, 7} {
		testfabric.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			var outgoing, want []string
			for peer := range ranks {
				outgoing, want = append(outgoing, fmt.Sprint(world.Rank(), " to ", peer)), append(want, fmt.Sprint(peer, " to ", world.Rank()))
			}
			got, err := mpigob.Alltoall(world, outgoing)
			require.NoError(t, err)
			require.Equal(t, want, got)

			mine := map[string]string{"ranks": fmt.Sprint(world.Rank())}
			all, err := mpigob.Allreduce(world, mine, func(a, b map[string]string) map[string]string {
				a["ranks"] += b["ranks"]
				return a
			})
			require.NoError(t, err)
			require.Equal(t, "0123456"[:ranks], all["ranks"])
			require.Equal(t, fmt.Sprint(world.Rank()), mine["ranks"], "merge must get a copy")
		})
	}
}

func TestBadMergesLeaveNobodyWaiting(t *testing.T) {
	testfabric.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		for _, bad := range []struct {
			cause string
			merge func(a, b any) any
		}{
			{"merge is nil", nil},
			{"merge has panicked: no", func(_, _ any) any { panic("no") }},
			{"cannot encode", func(_, _ any) any { return make(chan int) }},
		} {
			merge := func(a, _ any) any { return a }
			if world.Rank() == 2 {
				merge = bad.merge
			}
			_, err := mpigob.Allreduce(world, 1, merge)
			require.ErrorContains(t, err, bad.cause)
		}
		_, err := mpigob.Alltoall(world, make([]int, 4-world.Rank()/3))
		require.ErrorContains(t, err, "3 values for 4 ranks")
	})
}

func TestRecvContext(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := mpigob.RecvContext[[]mpi.Float16](ctx, world, 0, 5)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		want := []mpi.Float16{mpi.ToFloat16(-1.5), {}}
		require.NoError(t, mpigob.Send(world, want, 0, 5))
		got, status, err := mpigob.RecvContext[[]mpi.Float16](t.Context(), world, mpi.AnySource, mpi.AnyTag)
		require.NoError(t, err)
		require.Equal(t, []any{want, 0, 5}, []any{got, status.Source, status.Tag})
	})
}
