package mpi_test

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// The algorithms have a suite of their own, in test/collectives.

func zeros(n int) mpi.Buffer { return mpi.Slice(make([]int32, n)) }

func TestCollectivesRefuseBadArguments(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		me := world.Rank()
		pointers, floats := mpi.Slice(make([]*int, 3)), mpi.Slice(make([]float32, 3))
		parts := zeros(6).Split(2, 2, 2)
		for _, tc := range []struct {
			err   error
			class error
			text  string
		}{
			{world.Bcast(zeros(1), 3), mpi.ErrRank, "Bcast: invalid rank: root 3 is not among the communicator's ranks, 0 to 2"},
			{world.Reduce(zeros(1), zeros(1), mpi.Sum, -1), mpi.ErrRank, "root -1"},
			{world.Gather(zeros(3), zeros(1), mpi.AnySource), mpi.ErrRank, "root AnySource"},
			{world.Scatterv(zeros(2), parts, mpi.ProcNull), mpi.ErrRank, "root ProcNull"},
			{world.Bcast(pointers, 0), mpi.ErrBuffer, "pointer"},
			{world.Gather(zeros(3), pointers, (me+1)%3), mpi.ErrBuffer, "pointer"},
			{world.Scatter(pointers, zeros(3), (me+1)%3), mpi.ErrBuffer, "pointer"},
			{world.Reduce(zeros(3), pointers, mpi.Sum, (me+1)%3), mpi.ErrBuffer, "pointer"},
			{world.Allgather(pointers, zeros(1)), mpi.ErrBuffer, "dst: "},
			{world.Alltoall(zeros(3), pointers), mpi.ErrBuffer, "src: "},
			{world.Allgather(zeros(7), zeros(2)), mpi.ErrBuffer, "the 7 elements of dst do not divide among 3 ranks"},
			{world.Gather(zeros(9), zeros(2), me), mpi.ErrBuffer, "dst has 12 bytes for each of 3 ranks, but src has 8"},
			{world.Gather(mpi.Buffer{}, zeros(2), me), mpi.ErrBuffer, "dst has 0 bytes"},
			{world.Scatter(zeros(1), zeros(4), me), mpi.ErrBuffer, "the 4 elements of src"},
			{world.Alltoall(zeros(3), zeros(4)), mpi.ErrBuffer, "the 4 elements of src"},
			{world.Alltoall(zeros(4), zeros(3)), mpi.ErrBuffer, "the 4 elements of dst"},
			{world.Alltoall(zeros(3), zeros(6)), mpi.ErrBuffer, "dst has 12 bytes, but src has 24"},
			{world.Gatherv(parts[:2], zeros(2), me), mpi.ErrBuffer, "dst has 2 Buffers for 3 ranks"},
			{world.Scatterv(zeros(2), nil, me), mpi.ErrBuffer, "src has 0 Buffers for 3 ranks"},
			{world.Allgatherv(parts, zeros(1)), mpi.ErrBuffer, "has 8 bytes, but src has 4"},
			{world.Allgatherv(zeros(5).Split(2, 2, 2), zeros(2)), mpi.ErrBuffer, "dst[0]: "},
			{world.Alltoallv(parts, nil), mpi.ErrBuffer, "src has 0 Buffers"},
			{world.Alltoallv(parts, zeros(3).Split(1, 1, 1)), mpi.ErrBuffer, "has 8 bytes, but its part of src has 4"},
			{world.Allreduce(zeros(2), zeros(3), mpi.Sum), mpi.ErrBuffer, "dst has 8 bytes for a result of 12"},
			{world.Scan(floats, zeros(3), mpi.Sum), mpi.ErrBuffer, "dst has elements of float32 for a result of int32"},
			{world.Allreduce(floats, floats, mpi.BitAnd), mpi.ErrOp, "BitAnd does not apply to float32"},
			{world.Exscan(zeros(1), zeros(1), mpi.MinLoc), mpi.ErrOp, "MinLoc does not apply to int32"},
			{world.Allreduce(zeros(1), zeros(1), mpi.Op{}), mpi.ErrOp, "the zero Op"},
			{world.ReduceScatter(floats.Sub(0, 1), floats, nil, mpi.BitOr), mpi.ErrOp, "BitOr"},
			{world.ReduceScatter(zeros(1), zeros(4), nil, mpi.Sum), mpi.ErrBuffer, "the 4 elements of src"},
			{world.ReduceScatter(zeros(2), zeros(3), nil, mpi.Sum), mpi.ErrBuffer, "dst has 8 bytes for a result of 4"},
			{world.ReduceScatter(zeros(1), zeros(3), []int{1, 2}, mpi.Sum), mpi.ErrArg, "2 counts for 3 ranks"},
			{world.ReduceScatter(zeros(1), zeros(3), []int{1, -1, 3}, mpi.Sum), mpi.ErrArg, "counts[1] is -1"},
			{world.ReduceScatter(zeros(1), zeros(4), []int{1, 1, 1}, mpi.Sum), mpi.ErrBuffer, "add up to 3, but src has 4"},
			{world.ReduceScatter(zeros(1), zeros(3), []int{math.MaxInt, math.MaxInt, 5}, mpi.Sum), mpi.ErrBuffer, "only 3 of the 3"},
			{mpi.WaitAll(world.Ibcast(zeros(1), 3)), mpi.ErrRank, "Ibcast: invalid rank"},
			{mpi.WaitAll(world.Iallreduce(floats, floats, mpi.BitAnd)), mpi.ErrOp, "Iallreduce"},
		} {
			require.ErrorIs(t, tc.err, tc.class, tc.text)
			require.ErrorContains(t, tc.err, tc.text)
		}
		_, err := mpi.AllreduceValue(world, "text", mpi.Max)
		require.ErrorIs(t, err, mpi.ErrBuffer)
		_, err = mpi.AllgatherValue(world, &me)
		require.ErrorIs(t, err, mpi.ErrBuffer)

		// A call that was refused has not taken part, so the next one works.
		sum, err := mpi.AllreduceValue(world, me, mpi.Sum)
		require.NoError(t, err)
		require.Equal(t, 3, sum)
	})
}

func TestCollectivesAfterFinalize(t *testing.T) {
	s, err := mpi.Init()
	require.NoError(t, err)
	require.NoError(t, s.Finalize())
	require.ErrorIs(t, s.World().Barrier(), mpi.ErrClosed)
	require.ErrorIs(t, mpi.WaitAll(s.World().Ibarrier()), mpi.ErrClosed)
}

func TestCollectivesOfNothing(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var none mpi.Buffer
		if world.Rank() == 1 {
			none = mpi.Slice([]float64(nil))
		}
		nones := []mpi.Buffer{none, none, none}
		require.NoError(t, mpi.WaitAll(
			world.Ibcast(none, 1), world.Igather(none, none, 1), world.Iscatter(none, none, 1),
			world.Iallgather(none, none), world.Iallgatherv(nones, none), world.Ialltoall(none, none),
			world.Ialltoallv(nones, nones), world.Ireduce(none, none, mpi.Sum, 1), world.Iallreduce(none, none, mpi.Sum),
			world.IreduceScatter(none, none, nil, mpi.Sum), world.Iscan(none, none, mpi.Sum), world.Iexscan(none, none, mpi.Sum),
		))
	})
}

// Each call is made twice: with src somewhere inside dst's array, and with a copy of that src.
func TestOverlappingBuffersActAsIfSrcWereCopied(t *testing.T) {
	const ranks, block, all = 3, 4, 12
	split := func(b mpi.Buffer) []mpi.Buffer { return b.Split(block, block, block) }
	calls := []struct {
		name     string
		dst, src int
		call     func(c *mpi.Comm, dst, src mpi.Buffer) error
	}{
		{"Gather", all, block, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Gather(dst, src, 1) }},
		{"Gatherv", all, block, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Gatherv(split(dst), src, 1) }},
		{"Scatter", block, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Scatter(dst, src, 1) }},
		{"Scatterv", block, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Scatterv(dst, split(src), 1) }},
		{"Allgather", all, block, (*mpi.Comm).Allgather},
		{"Allgatherv", all, block, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Allgatherv(split(dst), src) }},
		{"Alltoall", all, all, (*mpi.Comm).Alltoall},
		{"Alltoallv", all, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Alltoallv(split(dst), split(src)) }},
		{"Reduce", all, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Reduce(dst, src, mpi.Sum, 1) }},
		{"Allreduce", all, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Allreduce(dst, src, mpi.Sum) }},
		{"ReduceScatter", block, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.ReduceScatter(dst, src, nil, mpi.Sum) }},
		{"Scan", all, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Scan(dst, src, mpi.Sum) }},
		{"Exscan", all, all, func(c *mpi.Comm, dst, src mpi.Buffer) error { return c.Exscan(dst, src, mpi.Sum) }},
	}
	forwards := datatype.Of[int32]()
	backwards := datatype.Resized(0, -4, forwards)
	for _, limit := range []string{"1m", "0"} { // with 0, src is read only after the receives are posted
		testfabric.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			before := make([]int32, 4*all)
			for i := range before {
				before[i] = int32(100*world.Rank() + i)
			}
			for _, tc := range calls {
				for _, types := range [][2]*datatype.Type{{forwards, forwards}, {forwards, backwards}, {backwards, forwards}} {
					for shift := -all; shift <= all; shift++ {
						dst := func(s []int32) mpi.Buffer { return datatype.View(s, 2*all, tc.dst, types[0]) }
						src := func(s []int32) mpi.Buffer { return datatype.View(s, 2*all+shift, tc.src, types[1]) }
						got, want := slices.Clone(before), slices.Clone(before)
						require.NoError(t, tc.call(world, dst(want), src(before)))
						require.NoError(t, tc.call(world, dst(got), src(got)))
						require.Equal(t, want, got, "%s of %v, shifted by %d", tc.name, types, shift)
					}
				}
			}
		}, mpi.WithParam("pml_ob1_unexpected_limit", limit))
	}
}

func TestValueHelpers(t *testing.T) {
	testfabric.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		type padded struct {
			Small int8
			Wide  float64
		}
		all, err := mpi.AllgatherValue(world, padded{int8(world.Rank()), 0.5})
		require.NoError(t, err)
		require.Equal(t, []padded{{0, 0.5}, {1, 0.5}, {2, 0.5}, {3, 0.5}}, all)

		least, err := mpi.AllreduceValue(world, mpi.Loc[float32]{Value: []float32{3, 1, 1, 2}[world.Rank()], Index: world.Rank()}, mpi.MinLoc)
		require.NoError(t, err)
		require.Equal(t, mpi.Loc[float32]{Value: 1, Index: 1}, least)
	})
}

func TestNonBlockingCollectiveAdvancesByItself(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		got := make([]int32, 2)
		parts, counts := mpi.Slice(got).Split(1, 1), []int{1, 1}
		if world.Rank() == 1 {
			_, err := world.Recv(mpi.Buffer{}, 0, 0)
			require.NoError(t, err)
		}
		var sum int32
		first := world.Iallgatherv(parts, mpi.Slice([]int32{int32(world.Rank() + 5)}))
		second := world.IreduceScatter(mpi.Ptr(&sum), mpi.Slice([]int32{4, 4}), counts, mpi.Sum)
		clear(parts) // the calls have their own copies
		clear(counts)
		if world.Rank() == 0 {
			require.False(t, first.Test())
			require.False(t, first.Cancel())
			require.NoError(t, world.Send(mpi.Buffer{}, 1, 0))
		}
		<-second.Done()
		require.NoError(t, mpi.WaitAll(first, second))
		require.Equal(t, []int32{5, 6}, got)
		require.EqualValues(t, 8, sum)
	})
}

// Calls that are all alike may come from many goroutines in any order.
func TestCollectivesFromManyGoroutines(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		var group sync.WaitGroup
		for g := range 8 {
			group.Go(func() {
				for range 50 {
					sum := world.Rank()
					var err error
					if buf := mpi.Ptr(&sum); g%2 == 0 {
						err = world.Allreduce(buf, buf, mpi.Sum)
					} else {
						_, err = world.Iallreduce(buf, buf, mpi.Sum).Wait()
					}
					if err != nil || sum != 3 {
						t.Errorf("the sum is %d, with error %v", sum, err)
					}
				}
			})
		}
		group.Wait()
	})
}

func TestWildcardsDoNotSeeCollectives(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		var got int
		wildcard := world.Irecv(mpi.Ptr(&got), mpi.AnySource, mpi.AnyTag)
		sum, err := mpi.AllreduceValue(world, 1, mpi.Sum)
		require.NoError(t, err)
		require.NoError(t, world.Send(mpi.Ptr(&sum), 1-world.Rank(), 0))
		require.NoError(t, mpi.WaitAll(wildcard))
		require.Equal(t, 2, got)
	}, mpi.WithParam("coll", "tuned"))
}
