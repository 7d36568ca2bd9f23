package collectives

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mpi"
)

func inBothForms(t *testing.T, s setup, ranks int, body func(*testing.T, *mpi.Comm, *observer)) {
	t.Run("goroutines", func(t *testing.T) { s.launch(t, ranks, body) })
	s.processes = true
	t.Run("processes", func(t *testing.T) { s.launch(t, ranks, body) })
}

// Each rank in turn is so late that the others sleep: first for its post, and then for it to make room.
func TestSMWakesSleepers(t *testing.T) {
	inBothForms(t, inSharedMemory(""), 3, func(t *testing.T, world *mpi.Comm, _ *observer) {
		for late := range world.Size() {
			delayIfLate := func() {
				if world.Rank() == late {
					time.Sleep(15 * time.Millisecond)
				}
			}
			delayIfLate()
			sum, err := mpi.AllreduceValue(world, late, mpi.Sum)
			require.NoError(t, err)
			require.Equal(t, 3*late, sum)

			delayIfLate()
			root := (late + 1) % world.Size()
			for i := range 50 {
				got := i * (world.Rank() - root + 1)
				require.NoError(t, world.Bcast(mpi.Ptr(&got), root))
				require.Equal(t, i, got)
			}
		}
	})
}

// Rank 1 cannot join the barrier until rank 0, which is in it, has taken its message.
func TestSMLetsMessagesMove(t *testing.T) {
	inBothForms(t, inSharedMemory(""), 2, func(t *testing.T, world *mpi.Comm, _ *observer) {
		require.NoError(t, world.Barrier())
		long := mpi.Slice(make([]byte, 4<<20))
		var r mpi.Request
		if world.Rank() == 0 {
			r = world.Irecv(long, 1, 0)
		} else {
			require.NoError(t, world.Ssend(long, 0, 0))
		}
		require.NoError(t, world.Barrier())
		require.NoError(t, mpi.WaitAll(r))
	})
}

// smWaits has a call in which ranks wait for the last rank's post, and one in which a root waits for it to make room.
var smWaits = map[string]func(*mpi.Comm) error{
	"post": (*mpi.Comm).Barrier,
	"room": func(world *mpi.Comm) error { return world.Bcast(mpi.Slice(make([]byte, 4<<20)), 0) },
}

func TestSMFailsWithTheJob(t *testing.T) {
	for name, wait := range smWaits {
		j := harness.NewJob(3, t.Output())
		var setUp sync.WaitGroup
		setUp.Add(3)
		j.Each(func(r *harness.Rank) {
			s, err := testfabric.Init(r, mpi.WithParam("coll_sm_setup_after", "0"))
			assert.NoError(t, errors.Join(err, s.World().Barrier()))
			setUp.Done()
			if r.ID == 2 {
				setUp.Wait()
				time.Sleep(10 * time.Millisecond) // The others fall asleep meanwhile.
				j.Group.Fail(r.ID, errors.New("it has died"))
			} else {
				assert.ErrorIs(t, wait(s.World()), mpi.ErrPeerLost, name)
				assert.ErrorIs(t, s.World().Bcast(mpi.Buffer{}, r.ID), mpi.ErrPeerLost, "a call that need not wait")
			}
			assert.ErrorIs(t, s.Finalize(), mpi.ErrPeerLost)
		})
	}
}

// Rank 0 is told that the last rank is lost, while the engines go on. Rank 1 learns it from the revocation.
func TestSMGivesUpOnALostRank(t *testing.T) {
	for name, wait := range smWaits {
		t.Run(name, func(t *testing.T) {
			var gaveUp sync.WaitGroup
			gaveUp.Add(2)
			inSharedMemory("").launch(t, 3, func(t *testing.T, world *mpi.Comm, w *observer) {
				c := dup(t, world)
				require.NoError(t, c.Barrier())
				if c.Rank() == 2 {
					gaveUp.Wait()
					return
				}
				defer gaveUp.Done()
				if engine := w.env.(*jobenv.Env).Driver(); c.Rank() == 0 {
					engine.Lock()
					engine.Lose(job.Loss{Process: 2, Err: job.ErrPeerLost}, func(job.Loss) {})
					engine.Unlock()
				}
				require.ErrorIs(t, wait(c), mpi.ErrPeerLost)
				requireRevoked(t, c.Barrier(), "has failed on rank 0")
			})
		})
	}
}

// hearsLate keeps the job's failure from a rank until told is closed.
type hearsLate struct {
	bootstrap.Conn
	told chan struct{}
}

func (c hearsLate) Watch(failed func(rank int, cause error)) {
	c.Conn.Watch(func(rank int, cause error) {
		go func() {
			<-c.told
			failed(rank, cause)
		}()
	})
}

// Rank 1 gives up a barrier because the job has failed, which rank 0 does not know yet.
func TestSMDoesNotTakeAFailureForAMismatch(t *testing.T) {
	j := harness.NewJob(2, t.Output())
	setUp, gaveUp, told := make(chan struct{}), make(chan struct{}), make(chan struct{})
	j.Ranks[0].Member.Conn = hearsLate{j.Ranks[0].Member.Conn, told}
	j.Each(func(r *harness.Rank) {
		s, err := testfabric.Init(r, mpi.WithParam("coll_sm_setup_after", "0"))
		assert.NoError(t, errors.Join(err, s.World().Barrier()))
		if r.ID == 0 {
			close(setUp)
			<-gaveUp
			time.AfterFunc(10*time.Millisecond, func() { close(told) })
		} else {
			<-setUp
			j.Group.Fail(bootstrap.NoRank, errors.New("a host has gone"))
			_, err := s.World().Recv(mpi.Buffer{}, 0, 0)
			assert.ErrorIs(t, err, mpi.ErrPeerLost)
		}
		assert.ErrorIs(t, s.World().Barrier(), mpi.ErrPeerLost)
		if r.ID == 1 {
			close(gaveUp)
		}
		assert.ErrorIs(t, s.Finalize(), mpi.ErrPeerLost)
	})
}
