package onesided

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func always[T any](T) bool { return true }

// everyAccess tries each call on one element.
func everyAccess(s shmem.Sym[uint64], signal shmem.Sym[uint64], pe, index int) []error {
	one := []uint64{7}
	return []error{
		s.Put(one, pe, index), s.PutNBI(one, pe, index), s.PutStrided(one, pe, index, 2), s.PutSignal(one, pe, index, signal, 1, mpi.Sum),
		s.Get(one, pe, index), s.GetNBI(one, pe, index), s.GetStrided(one, pe, index, 2),
		shmem.Update(s, 7, pe, index, mpi.Sum), errorOf(shmem.FetchOp(s, 7, pe, index, mpi.Sum)),
		errorOf(shmem.Load(s, pe, index)), errorOf(shmem.CompareSwap(s, 0, 7, pe, index)),
	}
}

// everyUse adds the other calls that take a Sym.
func everyUse(p pe, s, good shmem.Sym[uint64]) []error {
	team := p.world.Team
	return append(everyAccess(s, good, p.next(), 0),
		s.Sub(0, 0).Put(nil, 0, 0), good.PutSignal([]uint64{7}, p.next(), 0, s, 1, mpi.Sum), errorOf(shmem.WaitUntil(p.Context(), s, 0, always)),
		shmem.Broadcast(team, s, good, 0), shmem.Reduce(team, good, s, mpi.Sum), shmem.Alltoall(team, good, s, 1), errorOf(shmem.Collect(team, s, good)))
}

func allAre(p pe, class error, errs ...error) {
	p.Helper()
	for i, err := range errs {
		require.ErrorIs(p, err, class, "call %d", i)
		require.IsType(p, &mpi.Error{}, err)
	}
}

func checkBadAccess(p pe) {
	const n = 8 // With whole cache lines, neighbouring allocations touch.
	before, freed := alloc[uint64](p, n), alloc[uint64](p, n)
	p.ok(freed.Free())
	s, after := alloc[uint64](p, n), alloc[uint64](p, n) // The memory of freed goes to s.
	team, three := p.world.Team, []uint64{7, 7, 7}

	for _, index := range []int{-1, n, 1 << 61, math.MaxInt, math.MinInt} {
		allAre(p, mpi.ErrBuffer, append(everyAccess(s, after, p.next(), index), errorOf(shmem.WaitUntil(p.Context(), s, index, always)))...)
	}
	for _, target := range []int{-1, p.size, mpi.ProcNull} {
		allAre(p, mpi.ErrRank, append(everyAccess(s, after, target, 0), shmem.Broadcast(team, s, s, target))...)
	}
	for _, sub := range []shmem.Sym[uint64]{s.Sub(-1, 2), s.Sub(1, n), s.Sub(2, -1), s.Sub(1, math.MaxInt), s.Sub(2, 2).Sub(1, 2)} {
		allAre(p, mpi.ErrBuffer, append(everyUse(p, sub, s), sub.Free())...)
		require.Nil(p, sub.Local())
	}
	allAre(p, mpi.ErrClosed, append(everyUse(p, freed, s), freed.Free())...)
	allAre(p, mpi.ErrArg, everyUse(p, shmem.Sym[uint64]{}, s)...)
	require.Nil(p, freed.Local())
	require.Nil(p, s.Shared(p.size))

	allAre(p, mpi.ErrBuffer, s.Put(three, p.next(), n-2), s.Sub(0, 2).Get(three, p.next(), 0),
		s.PutStrided(three, p.next(), 0, 4), s.GetStrided(three, p.next(), 0, math.MaxInt), s.PutStrided(three, p.next(), -2, 2),
		shmem.Alltoall(team, s, s, n), shmem.Alltoall(team, s, s, math.MaxInt), shmem.Alltoall(team, s.Sub(0, 1), s, 1),
		shmem.Reduce(team, s.Sub(0, 1), s, mpi.Sum), errorOf(shmem.Collect(team, s.Sub(0, p.size+1-p.me), s.Sub(0, 1))))
	allAre(p, mpi.ErrArg, s.PutStrided(three, 0, 0, 0), s.GetStrided(three, 0, 4, -1), shmem.Alltoall(team, s, s, -1),
		errorOf(shmem.WaitUntil(p.Context(), s, 0, nil)), s.Sub(0, 1).Free(), p.world.Free())
	allAre(p, mpi.ErrOp, s.PutSignal(three, p.next(), 0, after, 1, mpi.Max), shmem.Update(s, 7, p.next(), 0, mpi.MinLoc),
		errorOf(shmem.FetchOp(s, 7, p.next(), 0, mpi.NewOp(func(a, b uint64) uint64 { return a + b }))), shmem.Reduce(team, s, s, mpi.Op{}))
	require.ErrorContains(p, s.Put(three, 1, n-2), "Put on 1: invalid buffer: 3 elements at index 6 lie outside a Sym of 8")

	p.ok(p.world.Barrier())
	for _, s := range []shmem.Sym[uint64]{before, s, after} {
		same(p, make([]uint64, n), s.Local(), "memory after bad calls")
		p.ok(s.Free())
	}
}

func checkDisagreement(p pe) {
	w, odd := p.world, p.me%2
	err := errorOf(shmem.Alloc[int](w, 10+odd))
	require.ErrorContains(p, err, "PE 0 allocates 10 of int, but PE 1 allocates 11 of int")
	allAre(p, mpi.ErrMismatch, err, errorOf(shmem.Alloc[int](w, odd)), errorOf(shmem.Alloc[byte](w, 1+odd*heapSize)), errorOf(w.SplitStrided(odd, 1, 2)))

	pair := []shmem.Sym[int]{alloc[int](p, 1), alloc[int](p, 1)}
	allAre(p, mpi.ErrMismatch, pair[odd].Free())
	if odd == 1 {
		allAre(p, mpi.ErrMismatch, errorOf(shmem.Alloc[float64](w, 4)), errorOf(shmem.Alloc[int32](w, 8)), pair[0].Free(), w.Close())
		allAre(p, mpi.ErrArg, errorOf(shmem.Alloc[int64](w, -4)))
	} else {
		for range 5 {
			allAre(p, mpi.ErrMismatch, errorOf(shmem.Alloc[int64](w, 4)))
		}
	}
	p.ok(pair[0].Free())
	p.ok(pair[1].Free())

	allAre(p, mpi.ErrBuffer, errorOf(shmem.Alloc[string](w, 1)), errorOf(shmem.Alloc[struct{}](w, 1)))
	allAre(p, mpi.ErrArg, errorOf(w.SplitStrided(0, 1, 0)), errorOf(w.SplitStrided(0, 0, 2)))
	allAre(p, mpi.ErrRank, errorOf(w.SplitStrided(1, 1, p.size)), errorOf(w.SplitStrided(0, -1, 2)), errorOf(w.SplitStrided(1, math.MaxInt, 3)))
}

func TestNilHandles(t *testing.T) {
	var (
		team  *shmem.Team
		mutex *shmem.Mutex
		s     shmem.Sym[int]
	)
	p := pe{member: member{T: t}}
	for _, w := range []*shmem.World{nil, {}, {Team: &shmem.Team{}}} {
		allAre(p, mpi.ErrArg, w.Fence(), w.Quiet(), errorOf(shmem.Alloc[int](w, 1)), errorOf(shmem.NewMutex(w)))
		p.ok(w.Close())
	}
	allAre(p, mpi.ErrArg, errorOf(shmem.Open(nil)), team.Barrier(), team.Sync(), errorOf(team.SplitStrided(0, 1, 1)),
		shmem.Broadcast(team, s, s, 0), errorOf(shmem.Collect(team, s, s)), shmem.Alltoall(team, s, s, 0), shmem.Reduce(team, s, s, mpi.Sum),
		mutex.Lock(), errorOf(mutex.TryLock()), mutex.Unlock(), new(shmem.Mutex).Lock())
	p.ok(team.Free())
	p.ok(s.Free())
	require.Equal(t, []int{mpi.Undefined, 0, mpi.Undefined}, []int{team.Me(), team.Size(), team.Translate(0, team)})
}

func TestCloseEndsEverything(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	mixed.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		p := openPE(t, c)
		s, early, passed, kept := alloc[uint64](p, 8), alloc[uint64](p, 1), newMutex(p), newMutex(p)
		team, err := p.world.SplitStrided(0, 1, p.size)
		p.ok(err)
		stale := s.Local()

		var waits sync.WaitGroup
		for _, s := range []shmem.Sym[uint64]{early, s} {
			waits.Go(func() {
				assert.ErrorIs(t, errorOf(shmem.WaitUntil(t.Context(), s, 0, func(uint64) bool { return false })), mpi.ErrClosed)
			})
		}
		p.ok(early.Free())
		waits.Go(func() {
			err := kept.Lock()
			for err == nil { // It waits for itself, until Close.
				err = kept.Lock()
			}
			assert.ErrorIs(t, err, mpi.ErrClosed)
		})
		p.ok(passed.Lock()) // Only Close lets the next PE have it.
		p.ok(p.world.Close())
		waits.Wait()

		w := p.world
		allAre(p, mpi.ErrClosed, append(everyUse(p, s, s), s.Free(), w.Close(), w.Fence(), w.Quiet(), w.Barrier(), w.Sync(), team.Sync(), team.Free(),
			errorOf(w.SplitStrided(0, 1, 1)), errorOf(shmem.Alloc[int](w, 1)), passed.Lock(), errorOf(passed.TryLock()), passed.Unlock())...)
		stale[0] = 1 // This must not fault.
		p.ok(c.Barrier())
	})
}

func TestWorldsAreApart(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	mixed.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		reversed, err := c.Split(0, -c.Rank())
		require.NoError(t, err)
		p, q := openPE(t, c), openPE(t, reversed)
		p.ok(reversed.Free())
		a, b := alloc[uint64](p, 1), alloc[uint64](q, 1)
		allAre(p, mpi.ErrArg, a.PutSignal(nil, 0, 0, b, 1, mpi.Sum))
		p.ok(shmem.Update(a, 1, 0, 0, mpi.Sum))
		p.ok(shmem.Update(b, 10, 0, 0, mpi.Sum))
		p.ok(p.world.Barrier())
		p.ok(q.world.Barrier())
		require.Equal(t, [][2]uint64{{3, 0}, {0, 0}, {0, 30}}[c.Rank()], [2]uint64{a.Local()[0], b.Local()[0]})
		p.ok(p.world.Close()) // Finalize sees to the other.
	})
}
