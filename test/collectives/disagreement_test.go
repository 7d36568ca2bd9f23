package collectives

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// everyDataPath returns a setup for each way in which ranks pass data.
func everyDataPath() []setup {
	return []setup{
		{name: "defaults"},
		setup{name: "tuned"}.with("coll", "tuned"),
		inSharedMemory("sm"),
		inSharedMemory("sm in groups").with("coll_sm_group_size", "2"),
		setup{name: "han"}.with("mpi_pretend_nodes", "a:1,b:5"),
		setup{name: "han over sm"}.with("mpi_pretend_nodes", "a,b").with("coll_sm_setup_after", "0"),
	}
}

func onEveryDataPath(t *testing.T, sizes []int, body func(*testing.T, *mpi.Comm)) {
	for _, s := range everyDataPath() {
		for _, ranks := range sizes {
			t.Run(fmt.Sprint(s.name, "/", ranks), func(t *testing.T) {
				s.launch(t, ranks, func(t *testing.T, world *mpi.Comm, _ *observer) { body(t, world) })
			})
		}
	}
}

func requireUsable(t *testing.T, c *mpi.Comm) {
	sum, err := mpi.AllreduceValue(c, 100+c.Rank(), mpi.Sum)
	require.NoError(t, err)
	require.Equal(t, 100*c.Size()+c.Size()*(c.Size()-1)/2, sum)
}

// Every result of an Allreduce depends on every rank, so all must fail, even with nothing to combine.
func TestOtherOperationOrType(t *testing.T) {
	type intFirst struct {
		I int32
		F float32
	}
	type floatFirst struct {
		F float32
		I int32
	}
	onEveryDataPath(t, []int{2, 5}, func(t *testing.T, world *mpi.Comm) {
		for _, count := range []int{0, 1, 100, 9000} {
			for _, odd := range []int{0, world.Size() - 1} {
				ints, isOdd := mpi.Slice(make([]int64, count)), world.Rank() == odd
				op, floats := mpi.Sum, ints
				mixed, first := mpi.Slice(make([]intFirst, count)), mpi.NewOp(func(a, _ intFirst) intFirst { return a })
				if isOdd {
					op, floats = mpi.Max, mpi.Slice(make([]float64, count))
					mixed, first = mpi.Slice(make([]floatFirst, count)), mpi.NewOp(func(a, _ floatFirst) floatFirst { return a })
				}
				err := world.Allreduce(ints, ints, op)
				require.ErrorIs(t, err, mpi.ErrMismatch)
				if world.Size() == 2 {
					require.ErrorContains(t, err, "about the operation")
					require.ErrorContains(t, err, fmt.Sprintf("rank %d calls Allreduce by Max", odd))
				}
				_, err = world.Ireduce(ints, ints, op, 1).Wait()
				require.True(t, world.Rank() != 1 || err != nil)
				if count > 0 {
					require.ErrorIs(t, world.Allreduce(floats, floats, mpi.Sum), mpi.ErrMismatch)
					require.ErrorIs(t, world.Allreduce(mixed, mixed, first), mpi.ErrMismatch)
				}
				requireUsable(t, world)
			}
		}
	})
}

func TestOtherOperationInEveryAlgorithm(t *testing.T) {
	for _, s := range tunedSetups() {
		if !slices.ContainsFunc([]string{"reduce", "allreduce", "reduce_scatter", "scan", "exscan"}, s.Covers) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			s.launch(t, 5, func(t *testing.T, world *mpi.Comm, _ *observer) {
				op, rank, word := mpi.Sum, world.Rank(), mpi.Ptr(new(int))
				if rank == 1 {
					op = mpi.Max
				}
				// One element leaves most ranks' parts empty.
				require.ErrorIs(t, world.Allreduce(word, word, op), mpi.ErrMismatch)
				counts := []int{0, 0, 0, 1, 0}
				require.ErrorIs(t, world.ReduceScatter(word.Sub(0, counts[rank]), word, counts, op), mpi.ErrMismatch)
				require.True(t, world.Reduce(word, word, op, 3) != nil || rank != 3)
				require.True(t, world.Scan(word, word, op) != nil || rank < 1)
				require.True(t, world.Exscan(word, word, op) != nil || rank < 1)
				requireUsable(t, world)
			})
		})
	}
}

func TestLegalDifferencesPass(t *testing.T) {
	type meters int64
	onEveryDataPath(t, []int{3}, func(t *testing.T, world *mpi.Comm) {
		rank, got := world.Rank(), make([]int64, 2)
		src := []mpi.Buffer{mpi.Slice([]int{1, 2}), mpi.Ptr(&[2]meters{1, 2}), mpi.Ptr(&struct{ A, B int64 }{1, 2})}[rank]
		add := []mpi.Op{mpi.NewOp(func(a, b int64) int64 { return a + b }), mpi.NewOp(func(a, b meters) meters { return b + a })}[rank%2]
		for _, op := range []mpi.Op{mpi.Sum, add} {
			require.NoError(t, world.Allreduce(mpi.Slice(got), src, op))
			require.Equal(t, []int64{3, 6}, got)
		}

		locs := [2]mpi.Loc[float32]{{Value: float32(rank), Index: rank}}
		buf := []mpi.Buffer{mpi.Slice(locs[:]), mpi.Ptr(&locs)}[rank%2]
		require.NoError(t, world.Allreduce(buf, buf, mpi.MaxLoc))
		require.Equal(t, 2, locs[0].Index)

		empty := []mpi.Buffer{{}, mpi.Slice([]float32{}), mpi.Slice([]int8(nil))}[rank]
		require.NoError(t, world.Allreduce(empty, empty, mpi.Sum))

		var counts []int
		if rank == 1 {
			counts = []int{2, 2, 2}
		}
		require.NoError(t, world.ReduceScatter(mpi.Slice(got), mpi.Slice(make([]int64, 6)), counts, mpi.Sum))

		packed := []datatype.Buffer{mpi.Slice(got), mpi.Slice(make([]byte, 16))}[rank%2]
		require.NoError(t, world.Bcast(packed, 0))
	})
}

func TestBcastIntoNilSlices(t *testing.T) {
	onEveryDataPath(t, []int{3, 6}, func(t *testing.T, world *mpi.Comm) {
		for _, count := range []int{1, 500} {
			for root := range world.Size() {
				var data []int
				if world.Rank() == root {
					data = make([]int, count)
				}
				if err := world.Bcast(mpi.Slice(data), root); world.Rank() != root {
					require.ErrorIs(t, err, mpi.ErrMismatch, "%d from %d", count, root)
				}
				requireUsable(t, world)
			}
		}
	})
}

// Ranks with nil slices choose other algorithms than the root, so some wait for messages that never come.
func TestLongBcastIntoNilSlices(t *testing.T) {
	for _, s := range everyDataPath() {
		s.with("coll_base_mismatch_grace", "20ms").launch(t, 6, func(t *testing.T, world *mpi.Comm, _ *observer) {
			data := make([]byte, (2<<20)*(1-min(world.Rank(), 1)))
			if err := world.Bcast(mpi.Slice(data), 0); world.Rank() > 0 {
				require.ErrorIs(t, err, mpi.ErrMismatch, s.name)
			}
		})
	}
}

func TestOtherCall(t *testing.T) {
	word := func() mpi.Buffer { return mpi.Ptr(new(int)) }
	words := func(n int) mpi.Buffer { return mpi.Slice(make([]int, n)) }
	type call func(*mpi.Cart) error
	for want, calls := range map[string][2]call{
		"Barrier|Allreduce by Sum on int64": {
			func(c *mpi.Cart) error { return c.Barrier() },
			func(c *mpi.Cart) error { return c.Allreduce(word(), word(), mpi.Sum) }},
		"Allgather|Alltoall": {
			func(c *mpi.Cart) error { return c.Allgather(words(2), word()) },
			func(c *mpi.Cart) error { return c.Alltoall(words(2), words(2)) }},
		"Dup|Split": {
			func(c *mpi.Cart) error { _, err := c.Dup(); return err },
			func(c *mpi.Cart) error { _, err := c.Split(0, 0); return err }},
		"AllocWindow|Allgather": {
			func(c *mpi.Cart) error { _, err := mpi.AllocWindow[int](c.Comm, 1); return err },
			func(c *mpi.Cart) error { return c.Allgather(words(2), word()) }},
		"NeighborAllgather|NeighborAlltoall": {
			func(c *mpi.Cart) error { return c.NeighborAllgather(words(2), word()) },
			func(c *mpi.Cart) error { return mpi.WaitAll(c.IneighborAlltoall(words(2), words(2))) }},
	} {
		t.Run(want, func(t *testing.T) {
			onEveryDataPath(t, []int{2}, func(t *testing.T, world *mpi.Comm) {
				c, err := world.CreateCart([]int{2}, []bool{true})
				require.NoError(t, err)
				err = calls[c.Rank()](c)
				require.ErrorIs(t, err, mpi.ErrMismatch)
				require.Regexp(t, fmt.Sprintf(`about the call: rank \d calls (%s), but rank \d calls (%[1]s)$`, want), err.Error())
				requireUsable(t, world)
			})
		})
	}
}

// Only rank 1 reads a differing message. Ranks 2 and 3 must not be left waiting.
func TestOtherRoot(t *testing.T) {
	setup{}.with("coll_tuned_bcast_algorithm", "pipeline").launch(t, 4, func(t *testing.T, world *mpi.Comm, _ *observer) {
		c := dup(t, world)
		err := c.Bcast(mpi.Ptr(new(int)), []int{0, 2, 1, 2}[c.Rank()])
		if c.Rank() > 0 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
			require.ErrorContains(t, err, "about the root: rank 0 calls Bcast with root 0, but rank 1 calls Bcast with root 2")
		}
		require.ErrorIs(t, c.Barrier(), mpi.ErrRevoked)
		requireUsable(t, world)
	})
}

// Both ranks are the root, so each leaves a message that the other never receives.
func TestLeftoverMessageIsNeverData(t *testing.T) {
	setup{}.with("coll", "tuned").launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		require.NoError(t, world.Bcast(mpi.Ptr(new(-1)), world.Rank()))
		for i := 1; i <= 256; i++ {
			got := i * (1 - world.Rank())
			if err := world.Bcast(mpi.Ptr(&got), 0); i == 256 && world.Rank() == 1 {
				require.ErrorIs(t, err, mpi.ErrMismatch)
			} else {
				require.NoError(t, err)
				require.Equal(t, i, got)
			}
		}
	})
}

// The root is several wraps of the sequence ahead before the other rank starts.
func TestRankMayRunFarAhead(t *testing.T) {
	setup{}.with("coll", "tuned").launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		c := dup(t, world)
		if c.Rank() == 1 {
			require.NoError(t, world.Barrier())
		}
		for i := range 600 {
			got := i * (1 - c.Rank())
			require.NoError(t, c.Bcast(mpi.Ptr(&got), 0))
			require.Equal(t, i, got)
		}
		if c.Rank() == 0 {
			require.NoError(t, world.Barrier())
		}
	})
}

// Rank 1's buffer is as long as the part that the root's algorithm sends it first.
func TestPartIsNotTakenForTheWhole(t *testing.T) {
	setup{}.with("coll", "tuned").with("coll_base_mismatch_grace", "20ms").launch(t, 8, func(t *testing.T, world *mpi.Comm, _ *observer) {
		size := 8<<20 + 8
		if world.Rank() == 1 {
			size /= 8
		}
		if err := world.Bcast(mpi.Slice(make([]byte, size)), 0); world.Rank() == 1 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
	})
}

// The last rank's parts have the right total, so it may get just the bytes that it expects.
func TestAllgathervWithOtherParts(t *testing.T) {
	onEveryDataPath(t, []int{6}, func(t *testing.T, world *mpi.Comm) {
		counts := []int{2, 2, 2, 2, 2, 2}
		if world.Rank() == 5 {
			counts[3], counts[4] = 1, 3
		}
		if err := world.Allgatherv(mpi.Slice(make([]int, 12)).Split(counts...), mpi.Slice([]int{1, 2})); world.Rank() == 5 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
	})
}

// Rank 2 chooses another algorithm than the rest, and waits for a rank that sends it nothing.
func TestOneNilSliceInLongBcast(t *testing.T) {
	testfabric.On(t, testfabric.Sample(t, testfabric.Named("self", "cm", "ucx")), 6, func(t *testing.T, world *mpi.Comm) {
		var data []byte
		if world.Rank() != 2 {
			data = make([]byte, 320_000)
		}
		if err := world.Bcast(mpi.Slice(data), 5); world.Rank() == 2 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		_ = world.Barrier() // This keeps the others from Finalize, which would end the wait too.
	}, mpi.WithParam("coll", "tuned"), mpi.WithParam("coll_base_mismatch_grace", "20ms"))
}

// Rank 3 sends to a rank that expects nothing from it, and both go on to the Barrier.
func TestOneNilSliceInLongReduce(t *testing.T) {
	t.Parallel()
	setup{}.with("coll", "tuned").with("coll_base_mismatch_grace", "20ms").launch(t, 4, func(t *testing.T, world *mpi.Comm, _ *observer) {
		var data []int
		if world.Rank() != 3 {
			data = make([]int, 40_000)
		}
		if err := world.Reduce(mpi.Slice(data), mpi.Slice(data), mpi.Sum, 2); world.Rank() == 2 {
			require.ErrorIs(t, err, mpi.ErrMismatch)
		}
		require.ErrorIs(t, world.Barrier(), mpi.ErrRevoked)
	})
}

// The root waits long for rank 2, and holds messages of rank 1 that have the same sequence and another digest.
func TestRankFarAheadIsNoMismatch(t *testing.T) {
	testenv.NeedTime(t, "waits for over a second")
	t.Parallel()
	setup{}.with("coll", "tuned").with("coll_base_mismatch_grace", "1ms").launch(t, 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		if world.Rank() == 2 {
			time.Sleep(1500 * time.Millisecond)
		}
		for i := range 300 {
			got := make([]int, 3)
			require.NoError(t, world.Gatherv(mpi.Slice(got).Split(1, 1, 1), mpi.Ptr(&i), 0))
			require.True(t, world.Rank() > 0 || slices.Equal(got, []int{i, i, i}))
		}
	})
}

// Rank 0 expects so much that it waits for a message, while rank 1 posts in shared memory and goes on.
func TestPairWhoseSenderHasNothing(t *testing.T) {
	inSharedMemory("sm").with("coll_base_mismatch_grace", "20ms").launch(t, 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		buf := mpi.Slice(make([]int, (1<<20)*(1-world.Rank())))
		for _, call := range []func(*mpi.Comm) error{
			func(c *mpi.Comm) error { return c.Bcast(buf, 1) },
			func(c *mpi.Comm) error { return c.Reduce(buf, buf, mpi.Sum, 0) },
		} {
			c := dup(t, world)
			if err := call(c); c.Rank() == 0 {
				require.ErrorIs(t, err, mpi.ErrMismatch)
			}
			requireUsable(t, world)
		}
	})
}
