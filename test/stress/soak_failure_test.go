package stress

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// The job fails at a random moment, from before Init on. Until then all data must be right, and from
// then on every goroutine must get ErrPeerLost, and nothing may be left running.
func TestFailureAtAnyMoment(t *testing.T) {
	for _, fabric := range append(testfabric.All(), shakyFabrics...) {
		if fabric.Processes {
			continue
		}
		t.Run(fabric.Name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			random := rand.New(rand.NewPCG(*seed, 0))
			for start := time.Now(); time.Since(start) < *duration && !t.Failed(); {
				failAfter(t, time.Duration(random.IntN(1<<random.IntN(17)))*time.Microsecond, fabric, random.Uint64())
			}
		})
	}
}

func failAfter(t *testing.T, delay time.Duration, fabric testfabric.Fabric, seed uint64) {
	defer newWatchdog(t).Stop()
	j := harness.NewJob(*ranks, t.Output())
	expectFailure := func(err error) {
		assert.ErrorIs(t, err, mpi.ErrPeerLost, "seed %d, after %v", seed, delay)
		runtime.Goexit()
	}
	time.AfterFunc(delay, func() { j.Group.Fail(bootstrap.NoRank, errors.New("a host has gone")) })
	j.Each(func(r *harness.Rank) {
		s, err := testfabric.Init(r, fabric.Options()...)
		if err != nil {
			expectFailure(err)
		}
		defer func() { assert.ErrorIs(t, s.Finalize(), mpi.ErrPeerLost) }()
		for lanes := newLanes(s.World(), seed, expectFailure); err == nil; err = s.World().Barrier() {
			runRound(lanes)
		}
		expectFailure(err)
	})
}
