package osctest

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// checkLongTransfers crosses each size at which transfers are cut or sent another way.
func checkLongTransfers(r rank) {
	const longest = 1<<17 + 5001
	me, ranks := r.world.Rank(), r.world.Size()
	next, previous := (me+1)%ranks, (me+ranks-1)%ranks
	w := open[int64](r, longest+2)
	for round, n := range []int{4088, 4089, 8175, 8176, longest} {
		r.ok(w.Put(pattern(round*ranks+me, n), next, 1))
		r.ok(w.Fence())
		same(r, slices.Concat([]int64{0}, pattern(round*ranks+previous, n), []int64{0}), w.Local()[:n+2], "Put")
		got := make([]int64, n)
		r.ok(w.Get(got, next, 1))
		r.ok(w.Fence())
		same(r, pattern(round*ranks+me, n), got, "Get")
	}

	// The type itself is longer than a message.
	const scattered = 20_000
	displs := rand.New(rand.NewPCG(3, 4)).Perm(longest)[:scattered]
	t := datatype.Indexed(slices.Repeat([]int{1}, scattered), displs, datatype.Of[int64]())
	want := slices.Clone(w.Local())
	for i, v := range pattern(100+previous, scattered) {
		want[displs[i]] = v
	}
	r.ok(w.Fence())
	r.ok(w.PutView(mpi.Slice(pattern(100+me, scattered)), next, 0, 1, t))
	r.ok(w.Fence())
	same(r, want, w.Local(), "PutView")
	got := make([]int64, scattered)
	r.ok(w.GetView(mpi.Slice(got), next, 0, 1, t))
	r.ok(w.Fence())
	same(r, pattern(100+me, scattered), got, "GetView")

	// Within a rank's own slice, as if the source had been copied first.
	copy(want[2:], want[:longest])
	r.ok(w.Put(w.Local()[:longest], me, 2))
	r.ok(w.Flush(me))
	for i := 99; i >= 0; i-- {
		want[i+1] += want[i]
	}
	r.ok(w.Accumulate(w.Local()[:100], me, 1, mpi.Sum))
	r.ok(w.Flush(me))
	same(r, want, w.Local(), "overlapping Put and Accumulate")
	r.ok(w.Free())
}

// checkFlush has each rank put to the next and flush, and then tell the one after that, which must find the data.
// Each round has its own part of the window. The race detector notes a socket's read of memory only after the
// data has left, and would take it to race with the next round's Put.
func checkFlush(r rank) {
	const longest = 20_000
	me, ranks := r.world.Rank(), r.world.Size()
	at := func(steps int) int { return (me + 2*ranks + steps) % ranks }
	sizes := []int{1, 100, longest, 1}
	w := open[int64](r, len(sizes)*longest)
	for round, n := range sizes {
		r.ok(w.Put(pattern(1+round*ranks+me, n), at(1), round*longest))
		r.ok(w.Flush(at(1)))
		_, err := r.world.Sendrecv(mpi.Buffer{}, at(-2), 0, mpi.Buffer{}, at(2), 0)
		r.ok(err)
		got := make([]int64, n)
		r.ok(w.Get(got, at(-1), round*longest))
		r.ok(w.Flush(at(-1)))
		same(r, pattern(1+round*ranks+at(-2), n), got, "the data after Flush")
	}
	r.ok(w.Free())
}

// checkTargetThatComputes has rank 0 make no call until the others have done everything to it.
func checkTargetThatComputes(r rank) {
	const n = 10_000
	me, ranks := r.world.Rank(), r.world.Size()
	w := open[int64](r, ranks*n)
	if me == 0 {
		for atomic.LoadInt64(&w.Local()[0]) < int64(ranks-1) && !r.Failed() {
			runtime.Gosched()
		}
	} else {
		got := make([]int64, n)
		r.ok(w.Lock(0))
		r.ok(w.Put(pattern(me, n), 0, me*n))
		r.ok(w.Flush(0))
		r.ok(w.Get(got, 0, me*n))
		r.ok(w.Unlock(0))
		same(r, pattern(me, n), got, "Get")
		previous, err := w.FetchOp(-1, 0, me*n+7, mpi.Min)
		r.ok(err)
		require.Equal(r, got[7], previous)
		r.ok(w.Accumulate([]int64{1}, 0, 0, mpi.Sum)) // No flush follows, so it must leave by itself.
	}
	r.ok(r.world.Barrier())
	r.ok(w.Free())
}

// checkFlood starts more small operations than an origin may have in flight.
func checkFlood(r rank) {
	const n = 1500
	last := r.world.Size() - 1
	w := open[[64]int64](r, n)
	if r.world.Rank() == 0 {
		got := make([][64]int64, n)
		for i := range n {
			r.ok(w.Put([][64]int64{{63: int64(i)}}, last, i))
		}
		r.ok(w.Flush(last))
		for i := range n {
			r.ok(w.Get(got[i:i+1], last, i))
		}
		r.ok(w.FlushAll())
		for i := range n {
			require.Equal(r, [64]int64{63: int64(i)}, got[i], "element %d", i)
		}
	}
	r.ok(w.Free())
}
