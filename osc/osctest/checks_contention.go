package osctest

import (
	"runtime"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

const contendedRounds = 12

// contend has all ranks accumulate into rank 0's n elements at once, and returns those.
func contend[T any](r rank, n int, op mpi.Op, operand func(round int) T, also func(*mpi.Window[T])) []T {
	w := open[T](r, n)
	for round := range contendedRounds {
		r.ok(w.Accumulate(slices.Repeat([]T{operand(round)}, n), 0, 0, op))
		if also != nil {
			also(w)
		}
	}
	r.ok(w.Fence())
	got := make([]T, n)
	r.ok(w.Get(got, 0, 0))
	r.ok(w.Free())
	return got
}

func sumOf[T int8 | uint16 | int32 | int | float32 | float64 | complex64 | complex128](r rank, n int, withAtomics bool) {
	var want, extra T
	for range contendedRounds * r.world.Size() {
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
			r.ok(err)
		}
	}
	wanted := slices.Repeat([]T{want}, n)
	wanted[0] += extra
	same(r, wanted, contend(r, n, mpi.Sum, func(int) T { return 1 }, also), "Sum")
}

func checkContendedElements(r rank) {
	sumOf[int8](r, 999, false)
	sumOf[uint16](r, 999, false)
	sumOf[complex128](r, 2100, false)
	sumOf[int32](r, 9, true)
	sumOf[int](r, 9, true)
	sumOf[float32](r, 999, true)
	sumOf[float64](r, 4200, true)
	sumOf[complex64](r, 99, true)

	me, last := r.world.Rank(), r.world.Size()-1
	type padded = mpi.Loc[float32]
	same(r, slices.Repeat([]padded{{Value: contendedRounds + float32(last), Index: 10 + last}}, 2800),
		contend(r, 2800, mpi.MaxLoc, func(round int) padded { return padded{Value: float32(round + 1 + me), Index: 10 + me} }, nil), "MaxLoc")

	type record struct {
		A int8
		B [3]int64
	}
	for _, got := range contend(r, 300, mpi.Replace, func(round int) record { return record{int8(me), [3]int64{int64(me), int64(round), int64(me)}} }, nil) {
		want := record{got.A, [3]int64{int64(got.A), contendedRounds - 1, int64(got.A)}}
		require.Equal(r, want, got, "Replace has left an element that is torn, or not some rank's last")
	}
}

// checkExclusion has two goroutines of each rank count with plain Gets and Puts, beside a reader.
func checkExclusion(r rank) {
	const rounds = 8
	w := open[int](r, 2)
	var goroutines sync.WaitGroup
	for g := range 3 {
		goroutines.Go(func() {
			lock := []func(int) error{w.RLock, w.Lock, w.Lock}[g]
			for range rounds {
				pair := make([]int, 2)
				assert.NoError(r, lock(0))
				assert.NoError(r, w.Get(pair, 0, 0))
				assert.NoError(r, w.Flush(0))
				assert.Equal(r, pair[0], pair[1])
				for i := 0; g > 0 && i < 2; i++ {
					assert.NoError(r, w.Put([]int{pair[i] + 1}, 0, i))
					runtime.Gosched()
				}
				assert.NoError(r, w.Unlock(0))
			}
		})
	}
	goroutines.Wait()
	r.ok(w.Fence())
	if r.world.Rank() == 0 {
		require.Equal(r, slices.Repeat([]int{2 * rounds * r.world.Size()}, 2), w.Local())
	}

	// All share the lock at once, and Free releases it.
	r.ok(w.RLock(0))
	r.ok(w.LockAll())
	r.ok(r.world.Barrier())
	r.ok(w.Free())
}

// checkWriterIsNotStarved has readers come and go until the writer has had its turn.
func checkWriterIsNotStarved(r rank) {
	w := open[int](r, 1)
	if r.world.Rank() == r.world.Size()-1 {
		r.ok(w.Lock(0))
		r.ok(w.Put([]int{1}, 0, 0))
		r.ok(w.Unlock(0))
	}
	for written := []int{0}; written[0] == 0; runtime.Gosched() {
		r.ok(w.RLock(0))
		r.ok(w.Get(written, 0, 0))
		r.ok(w.Unlock(0))
	}
	r.ok(w.Free())
}
