package launcher

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

var withCheck = mpi.WithParam("mpi_check", "1")

func eachLayer() []testfabric.Fabric { return testfabric.Named("self", "cm", "ucx") }

func of[T any](n int) mpi.Buffer { return mpi.Slice(make([]T, n)) }

// pick returns odd on rank 2, and usual on the others.
func pick[T any](c *mpi.Comm, usual, odd T) T {
	if c.Rank() == 2 {
		return odd
	}
	return usual
}

func TestCollectivesThatDisagree(t *testing.T) {
	testfabric.On(t, testfabric.Sample(t, eachLayer()), 3, func(t *testing.T, c *mpi.Comm) {
		refused := func(err error, want string) {
			t.Helper()
			require.ErrorIs(t, err, mpi.ErrMismatch)
			require.ErrorContains(t, err, want)
		}
		one, parts := of[int32](1), of[int32](3).Split(1, 1, 1)
		refused(pick(c, c.Barrier, func() error { return c.Bcast(one, 0) })(),
			"about the call: rank 0 calls Barrier, but rank 2 calls Bcast with root 0 on 4 bytes of int32")
		refused(pick(c, c.Barrier, func() error { _, err := c.Dup(); return err })(), "rank 0 calls Barrier, but rank 2 calls Dup")
		refused(c.Bcast(one, pick(c, 0, 1)), "Bcast with root 0 on 4 bytes of int32, but rank 2 calls Bcast with root 1")
		refused(c.Allreduce(one, one, pick(c, mpi.Sum, mpi.Max)), "Allreduce by Sum on 4 bytes of int32, but rank 2 calls Allreduce by Max")
		refused(c.Bcast(of[int32](pick(c, 1, 2)), 0), "about sizes: rank 0 calls Bcast with root 0 on 4 bytes of int32, but rank 2 calls Bcast with root 0 on 8")
		refused(c.Bcast(pick(c, one, of[float32](1)), 0), "about types")
		operand := pick(c, one, of[byte](4))
		refused(c.Scan(operand, operand, mpi.Sum), "about types")
		refused(c.ReduceScatter(one, of[int32](3), pick(c, nil, []int{2, 0, 1}), mpi.Sum), "about counts")
		refused(c.Gatherv(parts, of[int32](pick(c, 1, 2)), 1), "rank 2 sends 8 bytes of int32, but rank 1 expects 4 bytes of int32")
		refused(c.Scatterv(of[int32](pick(c, 1, 0)), parts, 0), "rank 0 sends 4 bytes of int32, but rank 2 expects 0 bytes")
		refused(c.Allgatherv(parts, pick(c, one, of[float32](1))), "rank 2 sends 4 bytes of float32, but rank 0 expects")
		refused(c.Alltoallv(parts, pick(c, parts, of[int32](4).Split(1, 2, 1))), "rank 2 sends 8 bytes of int32, but rank 1 expects")
		refused(mpi.WaitAll(c.Ibcast(one, pick(c, 0, 2))), "Ibcast: ranks disagree about the call")

		require.NoError(t, c.Bcast(pick(c, one, of[byte](4)), 0), "bytes stand for anything")
		require.NoError(t, c.Bcast(pick(c, of[int32](2), of[[2]int32](1)), 0))
		require.NoError(t, c.ReduceScatter(one, of[int32](3), pick(c, nil, []int{1, 1, 1}), mpi.Sum))
		sum, err := mpi.AllreduceValue(c, c.Rank(), mpi.Sum)
		require.NoError(t, err)
		require.Equal(t, 3, sum)
	}, withCheck)
}

type (
	intFloat struct {
		A int32
		B float32
	}
	floatInt struct {
		A float32
		B int32
	}
)

func TestElementTypesOfMessages(t *testing.T) {
	testfabric.On(t, testfabric.Sample(t, eachLayer()), 2, func(t *testing.T, c *mpi.Comm) {
		peer := 1 - c.Rank()
		column := datatype.View(make([]int32, 8), 0, 1, datatype.Vector(4, 1, 2, datatype.Of[int32]()))
		for i, tc := range []struct {
			src, dst mpi.Buffer
			agree    bool
		}{
			{of[int64](2), of[float64](2), false},
			{of[int32](2), of[int64](4), false},
			{of[intFloat](1), of[floatInt](1), false},
			{of[float32](3), column, false},
			{of[int64](100_000), of[float64](100_000), false},
			{of[int32](3), column, true},
			{of[int32](1), of[intFloat](1), true},
			{of[intFloat](2), of[intFloat](5), true},
			{of[byte](16), of[float64](2), true},
			{of[float64](2), of[byte](20), true},
			{of[float64](0), of[int32](1), true},
		} {
			status, err := c.Sendrecv(tc.dst, mpi.AnySource, mpi.AnyTag, tc.src, peer, i)
			require.Equal(t, tc.src.Size(), status.Bytes)
			if tc.agree {
				require.NoError(t, err, i)
			} else {
				require.ErrorIs(t, err, mpi.ErrMismatch, i)
			}
		}

		sent := c.Isend(mpi.Slice([]int64{1, 2}), peer, 0)
		_, _, err := mpi.RecvAppend[float64](c, nil, peer, 0)
		require.ErrorContains(t, err, "sent 16 bytes of int64, but the buffer holds float64")
		_, err = c.Sendrecv(of[int32](2), peer, 1, of[int32](3), peer, 1)
		require.ErrorIs(t, err, mpi.ErrTruncated)
		require.ErrorContains(t, err, "12 bytes for a buffer of 8")
		require.NoError(t, mpi.WaitAll(sent))
	}, withCheck)
}

func TestOwnSuitesRunUnchecked(t *testing.T) {
	testfabric.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		_, err := c.Sendrecv(of[float64](1), 0, 0, of[int64](1), 0, 0)
		require.NoError(t, err)
	})
}

func untidy(ctx context.Context, world *mpi.Comm) error {
	if world.Rank() == 0 {
		return mpi.WaitAll(world.Isend(of[int32](2), 1, 4), world.Isend(of[int32](3), 1, 5))
	}
	world.Irecv(of[int32](1), 0, 6)
	_, err := world.Mprobe(ctx, 0, 4)
	return err
}

func TestFinalizeListsWhatIsLeft(t *testing.T) {
	onEach(t, testfabric.Sample(t, eachLayer()), func(t *testing.T, ranks func(int) layout) {
		ranks(2).run(t, "--mca", "mpi_check", "1", testjob.Program(t, "untidy")).Exits(1, `mpi: rank 1: Finalize: ranks disagree: mpi_check finds work left undone; receive every message and Wait for every request:
  never received: a message of 12 bytes from 0, tag 5, on the world
  unfinished: Irecv from 0, tag 6, on the world
  unfinished: Mprobe from 0, tag 4, on the world
`)
	})
}
