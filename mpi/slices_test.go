package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// A padded has a gap, so its slices are not sent as they lie.
type padded struct {
	Small uint8
	Large int
}

// partOf is what one rank has for another in a round. Any rank can compute it.
func partOf(round, from, to int) []padded {
	random := rand.New(rand.NewPCG(uint64(round), uint64(from<<16|to)))
	part := make([]padded, []int{0, 1, 5, 300, 8000}[random.IntN(5)])
	for i := range part {
		part[i] = padded{uint8(from), random.Int()}
	}
	return part
}

func eachRank[T any](c *mpi.Comm, f func(rank int) T) (all []T) {
	for rank := range c.Size() {
		all = append(all, f(rank))
	}
	return all
}

// same is quicker than require.Equal on long parts.
func same(a, b [][]padded) bool { return slices.EqualFunc(a, b, slices.Equal) }

func checkSlices(t *testing.T, world *mpi.Comm) {
	me := world.Rank()
	for root := range world.Size() {
		mine := partOf(root, me, 0)
		everyones := eachRank(world, func(from int) []padded { return partOf(root, from, 0) })
		outgoing := eachRank(world, func(to int) []padded { return partOf(root, me, to) })

		copied, err := mpi.BcastSlice(world, mine, root)
		require.NoError(t, err)
		allgathered, err := mpi.AllgatherSlices(world, mine)
		require.NoError(t, err)
		gathered, err := mpi.GatherSlices(world, mine, root)
		require.NoError(t, err)
		scattered, err := mpi.ScatterSlices(world, outgoing, root)
		require.NoError(t, err)
		incoming, err := mpi.AlltoallSlices(world, outgoing)
		require.NoError(t, err)

		for _, argument := range append(outgoing, mine) { // No result may share their memory.
			clear(argument)
		}
		require.True(t, slices.Equal(everyones[root], copied))
		require.True(t, same(everyones, allgathered))
		require.True(t, me == root && same(everyones, gathered) || me != root && gathered == nil)
		require.True(t, slices.Equal(partOf(root, root, me), scattered))
		require.True(t, same(eachRank(world, func(from int) []padded { return partOf(root, from, me) }), incoming))

		value, err := mpi.BcastValue(world, padded{1, me}, root)
		require.NoError(t, err)
		require.Equal(t, padded{1, root}, value)
	}
	digits := mpi.NewOp(func(a, b padded) padded { return padded{a.Small + b.Small, a.Large<<(4*b.Small) | b.Large} })
	before, err := mpi.ExscanValue(world, padded{1, me + 1}, digits)
	require.NoError(t, err)
	require.Equal(t, padded{uint8(me), []int{0, 0x1, 0x12, 0x123, 0x1234}[me]}, before)
}

func TestSlices(t *testing.T) {
	testfabric.Each(t, 3, checkSlices)
	for _, ranks := range []int{1, 2, 5} {
		mpitest.Run(t, ranks, checkSlices)
	}
}

// checkExchanges runs exchanges back to back, so that a quick rank is in the next while a slow one is in the last.
func checkExchanges(t *testing.T, c *mpi.Comm, seed int) {
	sends := func(round, from, to int) bool {
		return rand.New(rand.NewPCG(uint64(round), uint64(from<<8|to))).IntN(3) == 0
	}
	for round := seed; round < seed+20; round++ {
		parts, want := map[int][]padded{mpi.ProcNull: {{}}}, map[int][]padded{}
		for peer := range c.Size() {
			if sends(round, c.Rank(), peer) {
				parts[peer] = partOf(round, c.Rank(), peer)
			}
			if sends(round, peer, c.Rank()) {
				want[peer] = partOf(round, peer, c.Rank())
			}
		}
		got, err := mpi.ExchangeSlices(c, parts)
		assert.NoError(t, err)
		assert.True(t, maps.EqualFunc(want, got, slices.Equal), "round %d", round)
	}
}

func TestExchangeSlices(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		reversed, err := world.Split(0, -world.Rank())
		require.NoError(t, err)
		wildcard := world.Irecv(mpi.Slice(make([]byte, 64)), mpi.AnySource, mpi.AnyTag)
		var others sync.WaitGroup
		others.Go(func() { checkExchanges(t, reversed, 100) })
		checkExchanges(t, world, 0)
		others.Wait()
		require.True(t, wildcard.Cancel(), "the program's wildcards must see nothing of an exchange")

		nothings, err := mpi.ExchangeSlices(world, map[int][]struct{}{world.Rank(): make([]struct{}, 7)})
		require.NoError(t, err)
		require.Len(t, nothings[world.Rank()], 7)
	}
	testfabric.Each(t, 4, body)
	mpitest.Run(t, 1, body)
	mpitest.Run(t, 3, body)
}

func errorOf[T any](_ T, err error) error { return err }

func TestOneBadArgumentFailsAllRanks(t *testing.T) {
	body := func(t *testing.T, world *mpi.Comm) {
		bad := world.Rank() == 1
		pick := func(usual, odd int) int { return map[bool]int{false: usual, true: odd}[bad] }
		expect := func(class error, text string, err error) {
			t.Helper()
			require.ErrorIs(t, err, map[bool]error{false: mpi.ErrMismatch, true: class}[bad])
			require.ErrorContains(t, err, text)
		}
		s := []int{1, 2}
		expect(mpi.ErrRank, "root 3 is not among", errorOf(mpi.BcastSlice(world, s, pick(0, 3))))
		expect(mpi.ErrRank, "root -1 is not among", errorOf(mpi.BcastValue(world, 1, pick(0, -1))))
		expect(mpi.ErrMismatch, "rank 1 calls GatherSlices on int with root 2", errorOf(mpi.GatherSlices(world, s, pick(0, 2))))
		expect(mpi.ErrBuffer, "2 parts for 3 ranks", errorOf(mpi.ScatterSlices(world, [][]int{s, s}, 1)))
		expect(mpi.ErrBuffer, "4 parts for 3 ranks", errorOf(mpi.AlltoallSlices(world, make([][]int, pick(3, 4)))))
		expect(mpi.ErrRank, "the key 9 is not among", errorOf(mpi.ExchangeSlices(world, map[int][]int{0: s, pick(1, 9): s})))
		expect(mpi.ErrOp, "BitOr does not apply", errorOf(mpi.ExscanValue(world, 1.5, []mpi.Op{mpi.Sum, mpi.BitOr}[pick(0, 1)])))
		expect(mpi.ErrMismatch, "by Max", errorOf(mpi.ExscanValue(world, 1.5, []mpi.Op{mpi.Sum, mpi.Max}[pick(0, 1)])))
		if bad {
			expect(mpi.ErrBuffer, "holds pointers", errorOf(mpi.AllgatherSlices(world, []string{"a"})))
			expect(mpi.ErrMismatch, "on float64", errorOf(mpi.ExchangeSlices(world, map[int][]float64{0: {1}})))
		} else {
			expect(nil, "holds pointers", errorOf(mpi.AllgatherSlices(world, s)))
			expect(nil, "on float64", errorOf(mpi.ExchangeSlices(world, map[int][]int{0: s})))
		}
		got, err := mpi.ExchangeSlices[int](world, nil)
		require.NoError(t, err)
		require.Empty(t, got, "a failed exchange must leave nothing for the next")

		for _, err := range []error{
			errorOf(mpi.ScatterSlices[int](nil, nil, 0)), errorOf(mpi.ExchangeSlices(nil, map[int][]int{0: s})),
			errorOf(mpi.ExscanValue(nil, 1, mpi.Sum)), (*mpi.Comm)(nil).Agree(nil),
		} {
			require.ErrorIs(t, err, mpi.ErrArg)
		}
	}
	testfabric.Run(t, 3, body)
	mpitest.Run(t, 3, body)
}

func TestExchangeWithARankThatHasLeft(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			require.ErrorIs(t, errorOf(mpi.ExchangeSlices(world, map[int][]int{1: {1}})), mpi.ErrPeerLost)
		}
	})
}

func TestAgree(t *testing.T) {
	long := strings.Repeat("full ", 1000)
	testfabric.Each(t, 4, func(t *testing.T, world *mpi.Comm) {
		require.NoError(t, world.Agree(nil))
		own := []error{nil, errors.New(long), errors.New("no such file"), nil}[world.Rank()]
		err := world.Agree(own)
		require.ErrorContains(t, err, fmt.Sprintf("mpi: rank %d: Agree: rank 1 has failed: %s", world.Rank(), long))
		if own != nil {
			require.ErrorIs(t, err, own)
		}
		require.NoError(t, world.Agree(nil))
	})
}

func TestAgreeAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop their items")
	}
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		require.Zero(t, testing.AllocsPerRun(100, func() { _ = world.Agree(nil) }))
	})
}

func TestWaitContext(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		value := 7 * world.Rank()
		if world.Rank() == 1 {
			require.NoError(t, errorOf(world.Recv(mpi.Buffer{}, 0, 0)))
			require.NoError(t, world.Send(mpi.Ptr(&value), 0, 1))
			require.NoError(t, errorOf(world.Ibarrier().WaitContext(world.Context())))
			return
		}
		recv, barrier := world.Irecv(mpi.Ptr(&value), 1, 1), world.Ibarrier()
		patient := make(chan mpi.Status, 1)
		go func() {
			status, _ := recv.WaitContext(t.Context())
			patient <- status
		}()
		for _, r := range []mpi.Request{recv, barrier} {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			require.ErrorIs(t, errorOf(r.WaitContext(ctx)), context.DeadlineExceeded)
			require.ErrorIs(t, errorOf(r.WaitContext(nil)), mpi.ErrArg) //nolint:staticcheck // that is the mistake
			cancel()
		}
		require.NoError(t, world.Send(mpi.Buffer{}, 1, 0))
		require.Equal(t, mpi.Status{Source: 1, Tag: 1, Bytes: 8, Count: 1}, <-patient)
		require.Equal(t, 7, value)
		require.NoError(t, errorOf(barrier.WaitContext(t.Context())))
	})
}

func TestContextEndsWhenTheJobFails(t *testing.T) {
	harness.NewJob(2, t.Output()).Each(func(r *harness.Rank) {
		s, err := testfabric.Init(r)
		if !assert.NoError(t, err) {
			return
		}
		defer s.Finalize() //nolint:errcheck // the job has failed
		world := s.World()
		assert.NoError(t, world.Context().Err())
		_ = world.Barrier() // The failure may overtake it.
		if world.Rank() == 1 {
			r.Group.Fail(1, errors.New("out of paper"))
		}
		<-world.Context().Done()
		assert.ErrorContains(t, context.Cause(world.Context()), "out of paper")
	})
}

func TestSlicesOfNoSize(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		nothings := func(n int) []struct{} { return make([]struct{}, n) }
		mine, all := nothings(world.Rank()), eachRank(world, nothings)
		require.Equal(t, []any{all[2], nil}, results(mpi.BcastSlice(world, mine, 2)))
		require.Equal(t, []any{all, nil}, results(mpi.AllgatherSlices(world, mine)))
		require.Equal(t, []any{mine, nil}, results(mpi.ScatterSlices(world, all, 1)))
		require.Equal(t, []any{[][]struct{}{mine, mine, mine}, nil}, results(mpi.AlltoallSlices(world, all)))
		require.NoError(t, errorOf(mpi.GatherSlices(world, mine, 0)))
		require.NoError(t, errorOf(mpi.BcastValue(world, struct{}{}, 0)))
		require.NoError(t, errorOf(mpi.ExscanValue(world, struct{}{}, mpi.Sum)))
	})
}

func results(all ...any) []any { return all }
