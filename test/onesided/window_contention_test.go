package onesided

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/osc"
)

// Rank 0 is the target, rank 1 shares its memory and rank 2 uses TCP.
func TestFetchAndAddHandsOutEachValueOnce(t *testing.T) {
	t.Run("pt2pt", func(t *testing.T) { mixed.Run(t, 3, fetchAndAdd(10_000)) })
	each := testenv.Pick(300, 10_000) // All of UCX's are round trips.
	testfabric.On(t, withUCX("osc"), 3, fetchAndAdd(each))
}

func fetchAndAdd(each int) func(*testing.T, *mpi.Comm) {
	return func(t *testing.T, world *mpi.Comm) {
		k := kindOf(t, world, true)
		w := open[int64](k, 1)
		fetched := make([]int, 3*each)
		for range each {
			v, err := w.FetchOp(1, 0, 0, mpi.Sum)
			k.ok(err)
			fetched[v]++
		}
		k.ok(world.Allreduce(mpi.Slice(fetched), mpi.Slice(fetched), mpi.Sum))
		same(k, slices.Repeat([]int{1}, 3*each), fetched, "times fetched")
		last, err := w.Load(0, 0)
		k.ok(err)
		require.EqualValues(t, 3*each, last)
	}
}

const contendedRounds = 12

// contend has all ranks accumulate into rank 0's n elements at once, and returns those.
func contend[T any](k kind, n int, op mpi.Op, operand func(round int) T, also func(*mpi.Window[T])) []T {
	w := open[T](k, n)
	for round := range contendedRounds {
		k.ok(w.Accumulate(slices.Repeat([]T{operand(round)}, n), 0, 0, op))
		if also != nil {
			also(w)
		}
	}
	k.ok(w.Fence())
	got := make([]T, n)
	k.ok(w.Get(got, 0, 0))
	k.ok(w.Free())
	return got
}

func sumOf[T int8 | uint16 | int32 | int | float32 | float64 | complex64 | complex128](k kind, n int, withAtomics bool) {
	var want, extra T
	for range contendedRounds * k.size {
		want++
	}
	var also func(*mpi.Window[T])
	if withAtomics {
		extra = 2 * want
		also = func(w *mpi.Window[T]) {
			guess, err := w.FetchOp(1, 0, 0, mpi.Sum)
			for found := guess + 1; err == nil && found != guess; {
				guess = found
				found, err = w.CompareSwap(guess, guess+1, 0, 0)
			}
			k.ok(err)
		}
	}
	wanted := slices.Repeat([]T{want}, n)
	wanted[0] += extra
	same(k, wanted, contend(k, n, mpi.Sum, func(int) T { return 1 }, also), "Sum")
}

func (k kind) checkContendedElements() {
	sumOf[int8](k, 999, false)
	sumOf[uint16](k, 999, false)
	sumOf[complex128](k, 2100, false)
	sumOf[int32](k, 9, true)
	sumOf[int](k, 9, true)
	sumOf[float32](k, 999, true)
	sumOf[float64](k, 4200, true)
	sumOf[complex64](k, 99, true)

	last := k.size - 1
	type padded = mpi.Loc[float32]
	same(k, slices.Repeat([]padded{{Value: contendedRounds + float32(last), Index: 10 + last}}, 2800),
		contend(k, 2800, mpi.MaxLoc, func(round int) padded { return padded{Value: float32(round + 1 + k.me), Index: 10 + k.me} }, nil), "MaxLoc")

	type record struct {
		A int8
		B [3]int64
	}
	for _, got := range contend(k, 300, mpi.Replace, func(round int) record { return record{int8(k.me), [3]int64{int64(k.me), int64(round), int64(k.me)}} }, nil) {
		if want := (record{got.A, [3]int64{int64(got.A), contendedRounds - 1, int64(got.A)}}); got != want {
			k.Fatalf("Replace left %v, which is torn or not some rank's last", got)
		}
	}
}

// checkExclusion has two goroutines of each rank count with plain Gets and Puts, beside a reader.
func (k kind) checkExclusion() {
	const rounds = 8
	w := open[int](k, 2)
	var goroutines sync.WaitGroup
	for g := range 3 {
		goroutines.Go(func() {
			lock := []func(int) error{w.RLock, w.Lock, w.Lock}[g]
			for range rounds {
				pair := make([]int, 2)
				assert.NoError(k, lock(0))
				assert.NoError(k, w.Get(pair, 0, 0))
				assert.NoError(k, w.Flush(0))
				assert.Equal(k, pair[0], pair[1])
				for i := 0; g > 0 && i < 2; i++ {
					assert.NoError(k, w.Put([]int{pair[i] + 1}, 0, i))
					runtime.Gosched()
				}
				assert.NoError(k, w.Unlock(0))
			}
		})
	}
	goroutines.Wait()
	k.ok(w.Fence())
	if k.me == 0 {
		require.Equal(k, slices.Repeat([]int{2 * rounds * k.size}, 2), w.Local())
	}

	// All share the lock at once, and Free releases it.
	k.ok(w.RLock(0))
	k.ok(w.LockAll())
	k.ok(k.world.Barrier())
	k.ok(w.Free())
}

// checkWriterIsNotStarved has readers come and go until the writer has had its turn.
func (k kind) checkWriterIsNotStarved() {
	w := open[int](k, 1)
	if k.me == k.size-1 {
		k.ok(w.Lock(0))
		k.ok(w.Put([]int{1}, 0, 0))
		k.ok(w.Unlock(0))
	}
	for written := []int{0}; written[0] == 0; runtime.Gosched() {
		k.ok(w.RLock(0))
		k.ok(w.Get(written, 0, 0))
		k.ok(w.Unlock(0))
	}
	k.ok(w.Free())
}

// checkTargetThatComputes has rank 0 make no call until the others have done everything to it.
func (k kind) checkTargetThatComputes() {
	const n = 10_000
	w := open[int64](k, k.size*n)
	if k.me == 0 {
		for atomic.LoadInt64(&w.Local()[0]) < int64(k.size-1) {
			runtime.Gosched()
		}
	} else {
		got := make([]int64, n)
		k.ok(w.Lock(0))
		k.ok(w.Put(pattern(k.me, n), 0, k.me*n))
		k.ok(w.Flush(0))
		k.ok(w.Get(got, 0, k.me*n))
		k.ok(w.Unlock(0))
		same(k, pattern(k.me, n), got, "Get")
		previous, err := w.FetchOp(-1, 0, k.me*n+7, mpi.Min)
		k.ok(err)
		require.Equal(k, got[7], previous)
		k.ok(w.Accumulate([]int64{1}, 0, 0, mpi.Sum)) // It must leave without a Flush.
	}
	k.ok(k.world.Barrier())
	k.ok(w.Free())
}

// checkFlood starts more small operations than an origin may have in flight.
func (k kind) checkFlood() {
	const n = 1500
	last := k.size - 1
	w := open[[64]int64](k, n)
	if k.me == 0 {
		got := make([][64]int64, n)
		for i := range n {
			k.ok(w.Put([][64]int64{{63: int64(i)}}, last, i))
		}
		k.ok(w.Flush(last))
		for i := range n {
			k.ok(w.Get(got[i:i+1], last, i))
		}
		k.ok(w.FlushAll())
		for i := range n {
			if got[i] != [64]int64{63: int64(i)} {
				k.Fatalf("element %d is %v", i, got[i])
			}
		}
	}
	k.ok(w.Free())
}

// checkSignals uses the byte-level window as package shmem does.
func (k kind) checkSignals() {
	const n = 9000
	w := open[int64](k, 1+n)
	bytes := (*core.Window)(w)
	k.ok(w.Put(pattern(k.me, n), k.next(), 1))
	set, err := core.Operation(mpi.Ptr(new(int64)).Type().Kind(), mpi.Replace, 1)
	k.ok(err)
	_, err = bytes.Atomic(set, k.next(), 0, osc.Signal)
	k.ok(err)
	k.ok(bytes.Await(k.Context(), func() bool { return atomic.LoadInt64(&w.Local()[0]) == 1 }))
	same(k, pattern(k.previous(), n), w.Local()[1:], "the data before a signal")
	k.ok(w.Free())
}

// The element fits no message of osc/pt2pt. In the first round only the rank that uses TCP replaces it.
func TestALongElementIsReplacedWhole(t *testing.T) {
	type long struct {
		Marks [100_000]int32
		Last  int8
	}
	mixed.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		k := kindOf(t, world, true)
		w, mine := open[long](k, 2), make([]long, 2)
		for i := range mine {
			copy(mine[i].Marks[:], slices.Repeat([]int32{int32(world.Rank() + 1)}, len(mine[i].Marks)))
			mine[i].Last = int8(world.Rank() + 1)
		}
		for round := range 10 {
			if round > 0 || world.Rank() == 2 {
				k.ok(w.Accumulate(mine, 0, 0, mpi.Replace))
			}
			k.ok(w.Fence())
			for i := 0; i < 2 && world.Rank() == 0; i++ {
				got := &w.Local()[i]
				require.NotZero(t, got.Last)
				same(k, slices.Repeat([]int32{int32(got.Last)}, len(got.Marks)), got.Marks[:], "the element")
			}
			k.ok(w.Fence())
		}
	})
}
