package shmem_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// asMember gives mpi.Init its place in a job of goroutines.
type asMember struct {
	mpi.Option
	member jobenv.Member
}

func (s asMember) Member() jobenv.Member { return s.member }

func TestAFailedJobEndsEveryWait(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Setenv("SHMEM_SYMMETRIC_SIZE", "64k")
	group := inprocess.NewGroup(3, t.Output())
	lost := func(err error) { assert.ErrorIs(t, err, mpi.ErrPeerLost) }
	var pes sync.WaitGroup
	for _, member := range jobenv.InProcess(group.Conns()) {
		pes.Go(func() {
			s, err := mpi.Init(append(mixed.Options(), asMember{member: member})...)
			if !assert.NoError(t, err) {
				return
			}
			p := open(t, s.World())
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
				group.Fail(0, errors.New("PE 0 has died"))
			} else {
				waits.Go(func() { lost(p.world.Barrier()) })
				lost(m.Lock())
			}
			waits.Wait()
			lost(flag.Put([]int{1}, p.next(), 0))
			lost(p.world.Close())
			lost(s.Finalize())
		})
	}
	pes.Wait()
}
