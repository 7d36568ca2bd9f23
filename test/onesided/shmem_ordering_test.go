package onesided

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func waitFor[T shmem.Word](p pe, s shmem.Sym[T], index int, least T) {
	p.Helper()
	v, err := shmem.WaitUntil(p.Context(), s, index, func(v T) bool { return v >= least })
	p.ok(err)
	require.GreaterOrEqual(p, v, least)
}

// checkSignals passes data round a ring, with no Quiet or Barrier.
func checkSignals(p pe) {
	lengths := []int{0, 1, 700, 9000, 40_000}
	data, signals := alloc[int64](p, len(lengths)*slices.Max(lengths)), alloc[uint64](p, 2)
	for round, n := range lengths {
		at, op, value := round*slices.Max(lengths), mpi.Sum, uint64(1)
		if round%2 == 1 {
			op, value = mpi.Replace, uint64(round+1)
		}
		p.ok(data.PutSignal(pattern(p.me, n), p.next(), at, signals.Sub(1, 1), value, op))
		waitFor(p, signals, 1, uint64(round+1))
		same(p, pattern(p.previous(), n), data.Local()[at:][:n], "the data before a signal")
	}
	p.ok(p.world.Barrier())
	same(p, []uint64{0, uint64(len(lengths))}, signals.Local(), "the signals")

	ended, cancel := context.WithCancel(p.Context())
	cancel()
	require.ErrorIs(p, errorOf(shmem.WaitUntil(ended, signals, 0, func(v uint64) bool { return v > 0 })), context.Canceled)
	p.ok(data.Free())
	p.ok(signals.Free())
}

// checkFence sends a short update after a long put, which it must not overtake.
func checkFence(p pe) {
	const n = 60_000
	data, flag := alloc[int64](p, n), alloc[float32](p, 1)
	p.ok(data.Put(pattern(p.me, n), p.next(), 0))
	p.ok(p.world.Fence())
	p.ok(shmem.Update(flag, 0.5, p.next(), 0, mpi.Replace))
	waitFor(p, flag, 0, 0.5)
	same(p, pattern(p.previous(), n), data.Local(), "the data before a fence")
	p.ok(data.Free())
	p.ok(flag.Free())
}

func checkContendedCounter(p pe) { countTo(p, 200) }

// countTo has each PE add 1 to PE 0's counter n times. Each value must be fetched once.
func countTo(p pe, n int) {
	counter, fetched := alloc[int64](p, 1), alloc[int32](p, n*p.size)
	for range n {
		v, err := shmem.FetchOp(counter, 1, 0, 0, mpi.Sum)
		p.ok(err)
		fetched.Local()[v]++
	}
	p.ok(shmem.Reduce(p.world.Team, fetched, fetched, mpi.Sum))
	same(p, slices.Repeat([]int32{1}, n*p.size), fetched.Local(), "times fetched")
	total, err := shmem.Load(counter, 0, 0)
	p.ok(err)
	require.EqualValues(p, n*p.size, total)
	p.ok(counter.Free())
	p.ok(fetched.Free())
}

func TestAddsFromNearAndFarAreAtomic(t *testing.T) {
	testenv.NeedTime(t, "makes thousands of round trips")
	run(t, mixed, 3, func(p pe) { countTo(p, 10_000) })
}

// whileTargetComputes runs work on all PEs but 0, which makes no call until they are done.
func whileTargetComputes(p pe, work func()) {
	done := alloc[int64](p, 1)
	if p.me == 0 {
		for count := &done.Local()[0]; atomic.LoadInt64(count) < int64(p.size-1); {
			runtime.Gosched()
		}
	} else {
		work()
		p.ok(shmem.Update(done, 1, 0, 0, mpi.Sum)) // It must leave without a Quiet.
		waitFor(p, done, 0, 1)
	}
	if p.me == 0 {
		for other := 1; other < p.size; other++ {
			p.ok(shmem.Update(done, 1, other, 0, mpi.Replace))
		}
	}
	p.ok(done.Free())
}

func checkTargetThatComputes(p pe) {
	const n = 10_000
	all, signals := alloc[int64](p, p.size*n), alloc[uint64](p, 1)
	whileTargetComputes(p, func() {
		s, want, got := all.Sub(p.me*n, n), pattern(p.me, n), make([]int64, n)
		p.ok(s.Put(want[:10], 0, 0))
		p.ok(s.PutNBI(want[10:20], 0, 10))
		p.ok(s.PutSignal(want[20:], 0, 20, signals, 1, mpi.Sum))
		p.ok(p.world.Fence())
		want[3], want[6] = -3, -6
		p.ok(s.PutStrided([]int64{-3, -6}, 0, 3, 3))
		p.ok(p.world.Quiet())

		p.ok(s.GetNBI(got[10:], 0, 10))
		p.ok(s.Get(got[:10], 0, 0))
		p.ok(p.world.Quiet())
		same(p, want, got, "Get")
		p.ok(s.GetStrided(got[:2], 0, 3, 3))
		got[2], _ = shmem.FetchOp(s, -9, 0, 3, mpi.Min)
		got[3], _ = shmem.CompareSwap(s, -9, 5, 0, 3)
		got[4], _ = shmem.Load(s, 0, 3)
		same(p, []int64{-3, -6, -3, -9, 5}, got[:5], "GetStrided and atomics")
	})
	p.ok(all.Free())
	p.ok(signals.Free())
}

func TestSharedReachesTheNode(t *testing.T) {
	f := testfabric.Named("vader+tcp")[0] // PEs 0 and 2 share a node.
	run(t, f, 3, func(p pe) {
		s := alloc[int](p, 8)
		for other := range p.size {
			require.Equal(p, other%2 == p.me%2, s.Shared(other) != nil)
		}
		if p.me == 0 {
			s.Sub(5, 2).Shared(2)[1] = 7
		}
		p.ok(p.world.Barrier())
		require.Equal(p, p.me == 2, s.Local()[6] == 7)
		require.Equal(p, 2, cap(s.Sub(5, 2).Local()), "append must not reach a neighbor")
	})
}

// checkAllocAndFreeComplete relies on their barriers, and makes no other.
func checkAllocAndFreeComplete(p pe) {
	const n = 100_000
	s, got := alloc[int64](p, n), make([]int64, n)
	copy(s.Local(), pattern(p.me, n))
	p.ok(p.world.Sync())
	for _, complete := range []func() error{func() error { return errorOf(shmem.Alloc[int](p.world, 0)) }, s.Free} {
		clear(got)
		if p.me == 0 {
			p.ok(s.GetNBI(got, p.previous(), 0))
		}
		p.ok(complete())
		if p.me == 0 {
			require.NotZero(p, got[n-1])
			same(p, pattern(p.previous(), n), got, "GetNBI")
		}
	}
}
