package coll_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/starling-mpi/starling/internal/testkit/harness"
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

		text, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		var got []string
		for _, match := range regexp.MustCompile(`\[rank 1\] coll: (Allreduce.*)`).FindAllStringSubmatch(string(text), -1) {
			got = append(got, match[1])
		}
		require.Equal(t, want, got, "level %s", level)
	}
}
