package collectives

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// A slowStarter is a component whose Barrier suspends each call twice if it can. polled counts the second times.
type slowStarter struct {
	c                *coll.Comm
	stage            int32 // It counts the attempts at the latest call.
	attempts, polled atomic.Int32
	resumed          chan struct{}
}

var slowStarters sync.Map // It maps a rank to its latest *slowStarter.

func init() {
	coll.Register(coll.Component{Name: "slow", Priority: 100, OnlyByName: true, Open: func(env job.Env, _ *mca.Params) (coll.Module, error) {
		s := &slowStarter{resumed: make(chan struct{}, 1)}
		slowStarters.Store(env.Rank(), s)
		return s, nil
	}})
}

func (s *slowStarter) NewContext(c *coll.Comm) coll.Context {
	if s.c != nil { // It serves only the world.
		return nil
	}
	s.c = c
	return s
}

func (*slowStarter) Free()                       {}
func (*slowStarter) CanPoll(coll.Kind, int) bool { return true }

func (s *slowStarter) Barrier() error {
	s.attempts.Add(1)
	if s.stage++; s.stage < 3 {
		if err := s.c.Suspend(); err != nil {
			s.polled.Add(s.stage - 1)
			return err
		}
	}
	s.stage = 0
	s.resumed <- struct{}{}
	return nil
}

func onSlowStarters(t *testing.T, body func(*testing.T, *mpi.Comm, *slowStarter)) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		s, _ := slowStarters.Load(world.Rank())
		body(t, world, s.(*slowStarter))
	}, mpi.WithParam("coll", "slow"))
}

func TestSuspendedCallAdvancesWithNobodyWaiting(t *testing.T) {
	onSlowStarters(t, func(t *testing.T, world *mpi.Comm, s *slowStarter) {
		r := world.Ibarrier()
		require.Positive(t, s.attempts.Load(), "the first attempt is the caller's")
		<-s.resumed
		require.Zero(t, s.polled.Load())
		require.NoError(t, mpi.WaitAll(r))
	})
}

// A rank that loses its processor between the calls may find that a worker has stepped in.
func TestTestFinishesASuspendedCall(t *testing.T) {
	const calls = 1000
	onSlowStarters(t, func(t *testing.T, world *mpi.Comm, s *slowStarter) {
		for range calls {
			r := world.Ibarrier()
			r.Test()
			r.Test()
			require.NoError(t, mpi.WaitAll(r))
			<-s.resumed
		}
		require.EqualValues(t, 2*calls+s.polled.Load(), s.attempts.Load())
		require.Greater(t, int(s.polled.Load()), calls/2)
	})
}
