package collectives

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// runSessions is mpitest.Run for ranks that call Finalize themselves.
func runSessions(t *testing.T, ranks int, body func(*mpi.Session)) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	harness.NewJob(ranks, t.Output()).Each(func(r *harness.Rank) {
		if s, err := testfabric.Init(r); assert.NoError(t, err) {
			body(s)
		}
	})
}

func TestFinalizeEndsQueuedCalls(t *testing.T) {
	runSessions(t, 2, func(s *mpi.Session) {
		var requests []mpi.Request
		for i := 0; i < 3 && s.World().Rank() == 0; i++ {
			requests = append(requests, s.World().Ibarrier())
		}
		assert.NoError(t, s.Finalize())
		for _, r := range requests {
			_, err := r.Wait()
			assert.ErrorIs(t, err, mpi.ErrClosed)
		}
	})
}

func TestVerboseNamesTheAlgorithm(t *testing.T) {
	doubling, ring := "Allreduce on 3 ranks: tuned recursive_doubling", "Allreduce on 3 ranks: tuned segmented_ring"
	for level, want := range map[string][]string{"0": nil, "1": {doubling, ring}, "trace": {doubling, doubling, ring}} {
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		require.NoError(t, err)
		stderr := os.Stderr
		os.Stderr = log
		testfabric.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
			for _, count := range []int{1, 2, 100_000} {
				buf := mpi.Slice(make([]int, count))
				require.NoError(t, world.Allreduce(buf, buf, mpi.Sum))
			}
		}, mpi.WithParam("coll", "tuned"), mpi.WithParam("coll_base_verbose", level))
		os.Stderr = stderr
		require.NoError(t, log.Close())

		var got []string
		for _, match := range regexp.MustCompile(`\[rank 1\] coll: (Allreduce.*)`).FindAllStringSubmatch(fixture.Read(t, log.Name()), -1) {
			got = append(got, match[1])
		}
		require.Equal(t, want, got, "level %s", level)
	}
}

// startBeforeAndAfterFinalize has rank 2 call Finalize after its part in a first call, while rank 1 is late for that.
// Rank 0 starts a second call, which needs rank 2.
func startBeforeAndAfterFinalize(t *testing.T, delay func(), wait func(first, second mpi.Request)) {
	runSessions(t, 3, func(s *mpi.Session) {
		world := s.World()
		if world.Rank() == 1 {
			delay()
		}
		first := world.Igather(mpi.Slice(make([]int, 3)), mpi.Ptr(new(int)), 0)
		if world.Rank() == 0 {
			wait(first, world.Ibcast(mpi.Ptr(new(int)), 2))
		} else {
			_, _ = first.Wait() // Rank 0 may have revoked the communicator.
		}
		assert.NoError(t, s.Finalize())
	})
}

func TestLostCallSparesAnEarlierOne(t *testing.T) {
	testenv.NeedTime(t, "waits for seconds")
	outlastTheWatchdog := func() { time.Sleep(2 * time.Second) }
	startBeforeAndAfterFinalize(t, outlastTheWatchdog, func(first, second mpi.Request) {
		index, _, err := mpi.WaitAny(second, first)
		assert.NoError(t, err)
		assert.Equal(t, 1, index)
		assert.ErrorIs(t, mpi.WaitAll(second), mpi.ErrPeerLost)
	})
}

func TestLostCallFailsBeforeAnEarlierOneEnds(t *testing.T) {
	failed := make(chan struct{})
	startBeforeAndAfterFinalize(t, func() { <-failed }, func(_, second mpi.Request) {
		assert.ErrorContains(t, mpi.WaitAll(second), "rank 2 has called Finalize")
		close(failed)
	})
}
