package collectives

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// requireMembers checks a communicator by asking its ranks, and by a message round them.
func requireMembers(t *testing.T, world, c *mpi.Comm, want []int) {
	t.Helper()
	got, err := mpi.AllgatherValue(c, world.Rank())
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Equal(t, world.Rank(), want[c.Rank()])

	previous := (c.Rank() + c.Size() - 1) % c.Size()
	passed := world.Rank()
	status, err := c.Sendrecv(mpi.Ptr(&passed), mpi.AnySource, 0, mpi.Ptr(&passed), (c.Rank()+1)%c.Size(), 0)
	require.NoError(t, err)
	require.Equal(t, [2]int{previous, want[previous]}, [2]int{status.Source, passed})

	for rank := range world.Size() {
		inC := slices.Index(want, rank)
		if inC < 0 {
			inC = mpi.Undefined
		}
		require.Equal(t, inC, world.Translate(rank, c))
	}
	require.NoError(t, c.Free())
}

func TestSplit(t *testing.T) {
	testfabric.Each(t, 6, func(t *testing.T, world *mpi.Comm) {
		r := world.Rank()
		if r%2 == 0 { // The ranks' context ids then differ.
			alone, err := world.Create([]int{r}, 0)
			require.NoError(t, err)
			requireMembers(t, world, alone, []int{r})
		}
		c, err := world.Split([]int{7, mpi.Undefined, 7, 1 << 40, 7, 1 << 40}[r], []int{2, 0, -5, 0, 2, 0}[r])
		require.NoError(t, err)
		switch r {
		case 1:
			require.Nil(t, c)
			require.NoError(t, c.Free())
		case 3, 5:
			requireMembers(t, world, c, []int{3, 5})
		default:
			inner, err := c.Split(0, -c.Rank())
			require.NoError(t, err)
			requireMembers(t, world, inner, []int{4, 0, 2})
			requireMembers(t, world, c, []int{2, 0, 4})
		}
	})
}

func TestSplitShared(t *testing.T) {
	testfabric.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		node, err := world.SplitShared()
		require.NoError(t, err)
		requireMembers(t, world, node, [][]int{{0, 3}, {1, 4}, {2}}[world.Rank()%3])
	}, mpi.WithParam("mpi_pretend_nodes", "a,b,c"))
}

func TestABadArgumentOnOneRankFailsAll(t *testing.T) {
	testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		c, err := world.Split(1-world.Rank(), 0)
		require.Nil(t, c)
		if world.Rank() == 2 {
			require.ErrorIs(t, err, mpi.ErrArg)
			require.ErrorContains(t, err, "color -1 is negative")
		} else {
			require.ErrorIs(t, err, mpi.ErrMismatch)
			require.ErrorContains(t, err, "failed on rank 2")
		}
		requireMembers(t, world, dup(t, world), []int{0, 1, 2})
	})
}

func TestCreate(t *testing.T) {
	groups := [][]int{{3, 0, 1}, {1, 2, 3}, {0, 3}, {4, 3, 2, 1, 0}}
	testfabric.Each(t, 5, func(t *testing.T, world *mpi.Comm) {
		stray := world.Irecv(mpi.Buffer{}, mpi.AnySource, mpi.AnyTag)
		made, errs := make([]*mpi.Comm, len(groups)), make([]error, len(groups))
		var running sync.WaitGroup
		for i, ranks := range groups {
			if slices.Contains(ranks, world.Rank()) || world.Rank() == 2 {
				running.Go(func() { made[i], errs[i] = world.Create(ranks, i*(world.MaxTag()/3)) })
			}
		}
		require.NoError(t, world.Barrier())
		running.Wait()
		require.NoError(t, errors.Join(errs...))
		for i, ranks := range groups {
			if slices.Contains(ranks, world.Rank()) {
				requireMembers(t, world, made[i], ranks)
			} else {
				require.Nil(t, made[i])
			}
		}
		require.True(t, stray.Cancel())
		_, err := stray.Wait()
		require.ErrorIs(t, err, mpi.ErrCanceled)

		_, err = world.Create([]int{0, 5}, 0)
		require.ErrorIs(t, err, mpi.ErrRank)
		_, err = world.Create([]int{1, 1}, 0)
		require.ErrorContains(t, err, "1 is listed twice")
		_, err = world.Create([]int{0}, -1)
		require.ErrorIs(t, err, mpi.ErrTag)
	})
}

func TestAFreedCommunicatorsMessagesAreDropped(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		var sends []mpi.Request
		for value := 1; value <= 2; value++ {
			c := dup(t, world)
			if world.Rank() == 0 {
				sends = append(sends, c.Isend(mpi.Ptr(new(value)), 1, 0))
			} else if value == 2 {
				var got int
				_, err := c.Recv(mpi.Ptr(&got), 0, 0)
				require.NoError(t, err)
				require.Equal(t, 2, got)
			}
			require.NoError(t, c.Free())
		}
		require.NoError(t, mpi.WaitAll(sends...))
	})
}

func TestOperationsInFlightOutliveFree(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		c := dup(t, world)
		data, sum := make([]int, 100_000), world.Rank()+1
		var transfer mpi.Request
		if world.Rank() == 1 {
			transfer = c.Irecv(mpi.Slice(data), mpi.AnySource, 0)
		}
		if world.Rank() == 0 {
			require.NoError(t, world.Barrier()) // Rank 1 has freed it by then.
			data[len(data)-1] = 9
			transfer = c.Isend(mpi.Slice(data), 1, 0)
		}
		reduction := c.Iallreduce(mpi.Ptr(&sum), mpi.Ptr(&sum), mpi.Sum)
		require.NoError(t, c.Free())
		if world.Rank() == 1 {
			require.NoError(t, world.Barrier())
		}
		require.NoError(t, mpi.WaitAll(transfer, reduction))
		require.Equal(t, [2]int{9, 3}, [2]int{data[len(data)-1], sum})

		_, dupErr := c.Dup()
		for _, err := range []error{c.Free(), c.Send(mpi.Buffer{}, 0, 0), c.Barrier(), dupErr} {
			require.ErrorIs(t, err, mpi.ErrClosed)
		}
		require.ErrorIs(t, world.Free(), mpi.ErrArg)
	})
}

func TestDupsAmongNonBlockingCollectives(t *testing.T) {
	testfabric.Each(t, 4, func(t *testing.T, world *mpi.Comm) {
		value, sum := 0, world.Rank()
		if world.Rank() == 2 {
			value = 7
		}
		requests := []mpi.Request{world.Ibarrier()}
		first := dup(t, world)
		requests = append(requests, world.Ibcast(mpi.Ptr(&value), 2))
		second := dup(t, world)
		requests = append(requests, world.Iallreduce(mpi.Ptr(&sum), mpi.Ptr(&sum), mpi.Sum))
		if world.Rank()%2 == 1 {
			slices.Reverse(requests)
		}
		require.NoError(t, mpi.WaitAll(requests...))
		require.Equal(t, [2]int{7, 6}, [2]int{value, sum})

		peer := world.Rank() ^ 1
		var got [2]int
		require.NoError(t, mpi.WaitAll(
			second.Irecv(mpi.Ptr(&got[1]), mpi.AnySource, mpi.AnyTag), first.Irecv(mpi.Ptr(&got[0]), mpi.AnySource, mpi.AnyTag),
			first.Isend(mpi.Ptr(new(1)), peer, 0), second.Isend(mpi.Ptr(new(2)), peer, 0)))
		require.Equal(t, [2]int{1, 2}, got)
	})
}

func TestDupFromManyGoroutines(t *testing.T) {
	rounds := testenv.Pick(25, 200)
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		errs := make([]error, 8)
		var running sync.WaitGroup
		for g := range errs {
			parent := dup(t, world)
			running.Go(func() {
				for i := 0; i < rounds && errs[g] == nil; i++ {
					child, err := []func() (*mpi.Comm, error){parent.Dup, func() (*mpi.Comm, error) { return parent.Split(0, -parent.Rank()) }}[i%8/7]()
					sum, sumErr := mpi.AllreduceValue(child, g, mpi.Sum)
					if errs[g] = errors.Join(err, sumErr, child.Free()); errs[g] == nil && sum != 3*g {
						errs[g] = fmt.Errorf("goroutine %d got %d", g, sum)
					}
				}
			})
		}
		running.Wait()
		require.NoError(t, errors.Join(errs...))
	})
}

func TestManyCommunicators(t *testing.T) {
	testenv.NeedTime(t, "makes thousands of communicators")
	fabrics := testenv.Pick(testfabric.Named("vader"), testfabric.Named("vader", "tcp", "cm", "ucx"))
	inTurn, atOnce := testenv.Pick(2_500, 100_000), testenv.Pick(500, 70_000)
	testfabric.On(t, fabrics, 2, func(t *testing.T, world *mpi.Comm) {
		before := testenv.LiveHeap()
		for range inTurn {
			if c, err := world.Dup(); err != nil || c.Free() != nil {
				t.Fatal(err)
			}
		}
		require.Less(t, testenv.LiveHeap()-before, min(200*inTurn, 2<<20))

		// A PML may run out of contexts, but then in the same call on both ranks.
		var alive []*mpi.Comm
		for range atOnce {
			c, err := world.Dup()
			if err != nil {
				break
			}
			alive = append(alive, c)
		}
		counts, err := mpi.AllgatherValue(world, len(alive))
		require.NoError(t, err)
		require.Equal(t, counts[0], counts[1])
		require.GreaterOrEqual(t, len(alive), min(atOnce, 65_000))
		requireMembers(t, world, alive[len(alive)-1], []int{0, 1})
	})
}
