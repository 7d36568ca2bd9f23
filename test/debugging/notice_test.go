package debugging_test

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// healthy keeps both ranks in calls for a while, for the reason that its argument names.
func healthy(ctx context.Context, world *mpi.Comm) (err error) {
	const while = 1500 * time.Millisecond
	switch os.Args[1] {
	case "deadline":
		ctx, stop := context.WithTimeout(ctx, while)
		defer stop()
		if _, err := world.Probe(ctx, 1-world.Rank(), 0); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	case "op":
		slow := mpi.NewOp(func(a, b int) int { time.Sleep(while); return a + b })
		_, err = world.Iallreduce(mpi.Ptr(new(int)), mpi.Ptr(new(int)), slow).Wait()
	}
	return err
}

func TestAHealthyJobDrawsNoNotice(t *testing.T) {
	t.Parallel()
	var jobs []*testjob.Job
	for _, why := range []string{"deadline", "op"} {
		jobs = append(jobs, testjob.Command{Args: []string{"mpirun", "-H", "localhost:2", "--mca", "mpi_hang_notice", "100ms",
			testjob.Program(t, "healthy"), why}}.Start(t))
	}
	for _, j := range jobs {
		require.Empty(t, j.Wait().OK().Stderr)
	}
}

// unblocked deadlocks with no goroutine inside the engine.
func unblocked(ctx context.Context, world *mpi.Comm) (err error) {
	pes, _ := shmem.Open(world)
	flag, _ := shmem.Alloc[int64](pes, 1)
	if world.Rank() == 1 {
		_, err = shmem.WaitUntil(ctx, flag, 0, func(v int64) bool { return v != 0 })
		return err
	}
	select {
	case <-world.Irecv(mpi.Buffer{}, 1, 0).Done():
	case <-ctx.Done():
	}
	return nil
}

func TestADeadlockOnChannelsAndFlagsDrawsANotice(t *testing.T) {
	t.Parallel()
	j := testjob.Command{Args: []string{"sh", "-c", `exec "$@" 2>&1`, "sh", testjob.Build(t, "cmd/mpirun"),
		"-H", "localhost:2", "--mca", "mpi_hang_notice", "50ms", testjob.Program(t, "unblocked")}}.Start(t)
	said := j.Await("the job seems to hang, unless a timer", 1)
	require.Regexp(t, `has a Done channel for Irecv from 1, .* at \S+notice_test.go:\d+\n`, said)
	require.Regexp(t, `waits in WaitUntil, .* at \S+notice_test.go:\d+\n`, said)
	j.Signal(syscall.SIGINT)
	j.Wait()
}
