package onesided

import (
	"math"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mem"
	"github.com/starling-mpi/starling/mpi"
)

// everyCall makes each call that is not collective, with good arguments.
func everyCall(w *mpi.Window[int], rank int) []error {
	word := datatype.Of[int]()
	return []error{
		w.Put([]int{0}, rank, 0), w.Get([]int{0}, rank, 0), w.Accumulate([]int{0}, rank, 0, mpi.Sum),
		w.PutView(mpi.Ptr(new(int)), rank, 0, 1, word), w.GetView(mpi.Ptr(new(int)), rank, 0, 1, word),
		errorOf(w.Load(rank, 0)), errorOf(w.FetchOp(0, rank, 0, mpi.Sum)), errorOf(w.CompareSwap(0, 0, rank, 0)),
		w.Flush(rank), w.Lock(rank), w.Unlock(rank), w.RLock(rank), w.Unlock(rank),
	}
}

func (k kind) checkBadAccess() {
	w := open[int](k, 2*k.me) // Rank 0 has nothing.
	one, word := []int{1}, datatype.Of[int]()
	backwards := datatype.Resized(0, -8, word)
	for rank := range k.size {
		for _, index := range []int{-1, 2 * rank, 1 << 61, math.MaxInt, math.MinInt} {
			for _, err := range []error{
				w.Put(one, rank, index), w.Get(one, rank, index), w.Accumulate(one, rank, index, mpi.Sum),
				w.PutView(mpi.Slice(one), rank, index, 1, word), w.GetView(mpi.Slice(one), rank, index, 1, word),
				errorOf(w.Load(rank, index)), errorOf(w.FetchOp(1, rank, index, mpi.Sum)), errorOf(w.CompareSwap(0, 1, rank, index)),
			} {
				require.ErrorIs(k, err, mpi.ErrBuffer, "rank %d, index %d", rank, index)
			}
		}
		k.ok(w.Put(nil, rank, 2*rank))
		require.ErrorIs(k, w.PutView(mpi.Slice([]int{1, 1}), rank, 0, 2, backwards), mpi.ErrBuffer)
		require.ErrorIs(k, w.PutView(mpi.Slice([]int{1, 1}), rank, 0, 1, word), mpi.ErrBuffer)
		require.ErrorIs(k, w.PutView(mpi.Slice(one), rank, 0, 1, nil), mpi.ErrBuffer)
		require.ErrorIs(k, w.Unlock(rank), mpi.ErrArg)
	}
	require.ErrorContains(k, w.Put([]int{1, 1}, 1, 1), "Put on 1: invalid buffer: 2 elements at index 1 lie outside a window of 2")
	require.ErrorIs(k, w.UnlockAll(), mpi.ErrArg)
	for _, o := range []mpi.Op{{}, mpi.MinLoc, mpi.NewOp(func(a, b int) int { return a + b })} {
		require.ErrorIs(k, w.Accumulate(one, 1, 0, o), mpi.ErrOp)
		require.ErrorIs(k, errorOf(w.FetchOp(1, 1, 0, o)), mpi.ErrOp)
	}
	for _, rank := range []int{-1, k.size, mpi.AnySource} {
		require.Nil(k, w.Shared(rank))
		for _, err := range everyCall(w, rank) {
			require.ErrorIs(k, err, mpi.ErrRank)
		}
	}
	k.ok(w.Fence())
	stale := w.Local()
	require.Equal(k, make([]int, 2*k.me), stale)

	k.ok(w.Free())
	clear(stale) // This must not fault.
	for _, err := range append(everyCall(w, 1), w.Fence(), w.FlushAll(), w.LockAll(), w.UnlockAll(), w.Free()) {
		require.ErrorIs(k, err, mpi.ErrClosed)
	}
}

func (k kind) checkUseDuringFree() {
	w := open[int](k, 1)
	var users, started sync.WaitGroup
	for rank := range k.size {
		started.Add(1)
		users.Go(func() {
			err := w.Flush(rank)
			for started.Done(); err == nil; {
				if err = w.Lock(rank); err == nil {
					_, err = w.FetchOp(0, rank, 0, mpi.Sum)
				}
				if err == nil {
					err = w.Unlock(rank)
				}
			}
			assert.ErrorIs(k, err, mpi.ErrClosed)
		})
	}
	started.Wait()
	k.ok(w.Free())
	users.Wait()
}

// checkRegions makes a window of the memory of each row of mem's table that gives any.
func (k kind) checkRegions() {
	page := os.Getpagesize()
	taken, err := mem.Map(mem.Params{Length: page, Flags: mem.Allocate})
	k.ok(err)
	defer func() { k.ok(taken.Unmap()) }()
	// Far from where the system and Go put mappings, and different for ranks in one process.
	free := uintptr(0x30_0000_0000 + k.me<<24)
	for _, flags := range []mem.Flags{0, mem.NonBlock} {
		for _, p := range []mem.Params{
			{Memory: make([]byte, page)},
			{Length: page, Flags: mem.Allocate},
			{Length: page, Flags: mem.Allocate, Address: free},
			{Length: page, Flags: mem.Allocate, Address: free + 1},
			{Length: page, Flags: mem.Allocate, Address: taken.Address()},
			{Length: page, Flags: mem.Allocate | mem.Fixed, Address: free},
		} {
			p.Flags |= flags
			region, err := mem.Map(p)
			k.ok(err)
			local, err := mem.Slice[int64](region)
			k.ok(err)
			w, err := mpi.NewWindow(k.world, local)
			k.ok(err)
			k.ok(w.Put([]int64{int64(k.me)}, k.next(), 1))
			k.ok(errorOf(w.FetchOp(7, k.next(), 0, mpi.Sum)))
			require.ErrorIs(k, region.Unmap(), mem.ErrInUse)
			k.ok(w.Free())
			require.Equal(k, []int64{7, int64(k.previous())}, local[:2])
			k.ok(region.Unmap())
		}
	}
}

// checkFinalizeFrees leaves a window open, with a lock held and a Put in flight.
func (k kind) checkFinalizeFrees() {
	w := open[int](k, k.size)
	k.ok(w.RLock(0))
	k.ok(w.Put([]int{1}, 0, k.me))
}

func TestCreationFailsOnAllRanks(t *testing.T) {
	mixed.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		onRank1 := func(n int) int { return n * (world.Rank() % 2) }
		require.ErrorContains(t, errorOf(mpi.AllocWindow[byte](world, onRank1(1<<50))), "1125899906842624 bytes")
		require.ErrorContains(t, errorOf(mpi.AllocWindow[int](world, onRank1(math.MaxInt))), "9223372036854775807 elements")
		require.ErrorContains(t, errorOf(mpi.AllocWindow[int](world, onRank1(-1))), "negative")
		require.ErrorIs(t, errorOf(mpi.AllocWindow[string](world, 1)), mpi.ErrBuffer)
		require.ErrorIs(t, errorOf(mpi.NewWindow(world, []*int{nil})), mpi.ErrBuffer)
		require.ErrorIs(t, errorOf(mpi.AllocWindow[struct{}](world, 1)), mpi.ErrBuffer)
		if world.Rank() == 0 {
			require.ErrorIs(t, errorOf(mpi.AllocWindow[int32](world, 1)), mpi.ErrMismatch)
		} else {
			require.ErrorIs(t, errorOf(mpi.AllocWindow[int64](world, 1)), mpi.ErrMismatch)
		}

		w := open[int16](kindOf(t, world, true), 1)
		require.ErrorIs(t, errorOf(w.Load(0, 0)), mpi.ErrOp)
		for rank := range 3 {
			require.Equal(t, rank/2 == world.Rank()/2, w.Shared(rank) != nil, "rank %d", rank)
		}
	})
}

func TestNilWindow(t *testing.T) {
	require.ErrorIs(t, errorOf(mpi.AllocWindow[int](nil, 1)), mpi.ErrArg)
	for _, w := range []*mpi.Window[int]{nil, {}} {
		for _, err := range append(everyCall(w, 0), w.Fence(), w.LockAll()) {
			require.ErrorIs(t, err, mpi.ErrArg)
		}
		require.Nil(t, w.Local())
		require.NoError(t, w.Free())
	}
}
