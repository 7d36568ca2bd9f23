package launcher

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/shmem"
)

// Rank 1 makes each call only once rank 0 is reported to wait in it.
func TestAReportShowsTheUsersCallAndLine(t *testing.T) {
	j := harness.NewJob(2, t.Output())
	require.NoError(t, j.Run(testfabric.Check("", 2, func(r *harness.Rank, world *mpi.Comm) {
		pes, err := shmem.Open(world)
		require.NoError(r, err)
		for _, call := range []struct {
			name string
			run  func() (any, error)
		}{
			{"Split", func() (any, error) { return world.Split(0, 0) }},
			{"Create", func() (any, error) { return world.Create([]int{0, 1}, 0) }},
			{"AllocWindow", func() (any, error) { return mpi.AllocWindow[int](world, 1) }},
			{"mpigob.Allgather", func() (any, error) { return mpigob.Allgather(world, "") }},
			{"Alloc", func() (any, error) { return shmem.Alloc[int](pes, 1) }},
			{"SplitStrided", func() (any, error) { return pes.SplitStrided(0, 1, 2) }},
		} {
			if world.Rank() == 0 {
				go func() {
					assert.EventuallyWithT(t, func(t *assert.CollectT) {
						line := hang.Decode(j.Group.States()[0]).Lines[0]
						assert.Regexp(t, "^waits in "+regexp.QuoteMeta(call.name)+" on ", line.Text)
						assert.Regexp(t, `describe_test.go:\d+$`, line.Site)
					}, 30*time.Second, time.Millisecond)
					assert.NoError(t, world.Send(mpi.Buffer{}, 1, 0))
				}()
			} else {
				require.NoError(r, mpi.WaitAll(world.Irecv(mpi.Buffer{}, 0, 0)))
			}
			_, err := call.run()
			require.NoError(r, err)
		}
	}).Script))
}

func TestATraceHasOneSliceForEachCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		pair, err := world.Create([]int{1, 0}, 0)
		require.NoError(t, err)
		_, err = mpi.AllocWindow[int](pair, 1)
		require.NoError(t, err)
	}, mpi.WithParam("mpi_trace", path))
	for _, name := range []string{`"Create"`, `"AllocWindow"`} {
		require.Equal(t, 2, strings.Count(fixture.Read(t, path), name), name)
	}
}
