package onesided

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// runFailingJob runs three ranks, of which one must call fail. Finalize must report that, and leave nothing running.
func runFailingJob(t *testing.T, body func(world *mpi.Comm, fail func())) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	j := harness.NewJob(3, t.Output())
	j.Each(func(r *harness.Rank) {
		s, err := testfabric.Init(r, mixed.Options()...)
		if assert.NoError(t, err) {
			body(s.World(), func() { j.Group.Fail(0, errors.New("rank 0 has died")) })
			assert.ErrorIs(t, s.Finalize(), mpi.ErrPeerLost)
		}
	})
}

func TestAFailedJobEndsEveryWaitInAWindow(t *testing.T) {
	var waiting, waits sync.WaitGroup
	defer waits.Wait()
	waiting.Add(3)
	runFailingJob(t, func(world *mpi.Comm, fail func()) {
		w, err := mpi.AllocWindow[int](world, 1)
		assert.NoError(t, err)
		if world.Rank() == 0 {
			assert.NoError(t, w.Lock(0))
		}
		assert.NoError(t, w.Fence())
		waiting.Done()
		if world.Rank() == 0 {
			waiting.Wait()
			fail()
		} else {
			waits.Go(func() { assert.Error(t, w.Lock(0)) })
			waits.Go(func() { assert.Error(t, w.Fence()) })
		}
		for err == nil {
			_, err = w.Load(0, 0)
		}
		assert.ErrorIs(t, err, mpi.ErrPeerLost)
		assert.ErrorIs(t, w.Free(), mpi.ErrPeerLost)
	})
}

func TestAFailedJobEndsEveryWaitInSHMEM(t *testing.T) {
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	lost := func(err error) { assert.ErrorIs(t, err, mpi.ErrPeerLost) }
	runFailingJob(t, func(world *mpi.Comm, fail func()) {
		p := openPE(t, world)
		flag, m := alloc[int](p, 1), newMutex(p)
		if p.me == 0 {
			assert.NoError(t, m.Lock())
		}
		assert.NoError(t, p.world.Sync())
		var waits sync.WaitGroup
		waits.Go(func() {
			lost(errorOf(shmem.WaitUntil(context.Background(), flag, 0, func(v int) bool { return v > 0 })))
		})
		if p.me == 0 {
			awaitQueue(2)
			fail()
		} else {
			waits.Go(func() { lost(p.world.Barrier()) })
			lost(m.Lock())
		}
		waits.Wait()
		lost(flag.Put([]int{1}, p.next(), 0))
		lost(p.world.Close())
	})
}
