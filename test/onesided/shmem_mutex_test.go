package onesided

import (
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func newMutex(p pe) *shmem.Mutex {
	m, err := shmem.NewMutex(p.world)
	p.ok(err)
	return m
}

// increment loses updates unless the Mutex excludes, and Unlock completes the Put.
func increment(t *testing.T, m *shmem.Mutex, counter shmem.Sym[int], owner int) {
	value := []int{0}
	assert.NoError(t, m.Lock())
	assert.NoError(t, counter.Get(value, owner, 0))
	runtime.Gosched()
	value[0]++
	assert.NoError(t, counter.Put(value, owner, 0))
	assert.NoError(t, m.Unlock())
}

func checkExclusion(p pe) { exclude(p, 4, 5) }

// exclude has goroutines of all PEs contend for two Mutexes.
func exclude(p pe, goroutines, turns int) {
	mutexes, counters := []*shmem.Mutex{newMutex(p), newMutex(p)}, alloc[int](p, 2)
	var all sync.WaitGroup
	for i := range 2 * goroutines {
		all.Go(func() {
			for range turns {
				increment(p.T, mutexes[i%2], counters.Sub(i%2, 1), p.size-1)
			}
		})
	}
	all.Wait()
	p.ok(p.world.Sync())
	got := make([]int, 2)
	p.ok(counters.Get(got, p.size-1, 0))
	require.Equal(p, []int{p.size * goroutines * turns, p.size * goroutines * turns}, got)
	p.ok(counters.Free())
}

func TestManyGoroutinesShareAMutex(t *testing.T) {
	run(t, mixed, 3, func(p pe) { exclude(p, 300, 1) })
}

// checkMutexWithComputingTarget has a Mutex for each PE, so that one lives on the PE that computes.
func checkMutexWithComputingTarget(p pe) {
	var mutexes []*shmem.Mutex
	for range p.size {
		mutexes = append(mutexes, newMutex(p))
	}
	counters := alloc[int](p, p.size)
	whileTargetComputes(p, func() {
		for i, m := range mutexes {
			increment(p.T, m, counters.Sub(i, 1), 0)
		}
	})
	if p.me == 0 {
		for _, count := range counters.Local() {
			require.Equal(p, p.size-1, count)
		}
	}
	p.ok(counters.Free())
}

func checkTryLock(p pe) {
	m := newMutex(p)
	try := func() bool {
		locked, err := m.TryLock()
		p.ok(err)
		return locked
	}
	for holder := range p.size {
		if p.me == holder {
			require.True(p, try())
		}
		p.ok(p.world.Sync())
		require.False(p, try())
		if p.me != holder {
			require.ErrorIs(p, m.Unlock(), mpi.ErrArg)
		}
		p.ok(p.world.Sync())
		if p.me == holder {
			p.ok(m.Unlock())
		}
		p.ok(p.world.Sync())
	}
}

// awaitQueue returns once n goroutines of this process have their places in the queue of a Mutex.
func awaitQueue(n int) {
	stacks := make([]byte, 1<<20)
	for strings.Count(string(stacks[:runtime.Stack(stacks, true)]), ").awaitPredecessor(") < n {
		runtime.Gosched()
	}
}

func TestMutexServesInOrderOfArrival(t *testing.T) {
	arrivals := []int{2, 2, 0, 1, 2, 0, 0, 1} // Each is a PE.
	var served []int
	run(t, mixed, 3, func(p pe) {
		m := newMutex(p)
		if p.me == 1 {
			p.ok(m.Lock())
		}
		var waiters sync.WaitGroup
		for i, arriving := range arrivals {
			p.ok(p.world.Sync())
			if p.me == arriving {
				waiters.Go(func() {
					assert.NoError(p, m.Lock())
					served = append(served, i)
					assert.NoError(p, m.Unlock())
				})
				awaitQueue(i + 1)
			}
		}
		p.ok(p.world.Sync())
		if p.me == 1 {
			p.ok(m.Unlock())
		}
		waiters.Wait()
	})
	require.Equal(t, []int{0, 1, 2, 3, 4, 5, 6, 7}, served)
}
