package launcher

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
	for _, rest := range []string{"100ms ./healthy deadline", "100ms ./healthy op", "20ms ./slow-sender"} {
		jobs = append(jobs, typed(t, "mpirun -H localhost:2 --mca mpi_hang_notice "+rest).Start(t))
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

func TestHangsAreExplained(t *testing.T) {
	t.Parallel()
	for program, tc := range map[string]struct{ happened, ending string }{
		"recv-first":      {"rank 0 waits for 1, which waits for 0", "should use Sendrecv"},
		"send-first":      {"waits in Send to 1, tag 0", "A large Send waits for its Recv"},
		"root-only-bcast": {"waits in Recv from 0", "a collective needs every rank to call it"},
		"unblocked": {
			`has a Done channel for Irecv from 1, .* at \S+notice_test.go:\d+\n(?s:.*)waits in WaitUntil, .* at \S+notice_test.go:\d+\n`,
			"the job seems to hang, unless a timer"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			c := slots(2).command("--mca", "mpi_hang_notice", "50ms", testjob.Program(t, program))
			c.Merge = true
			job := c.Start(t)
			said := job.Await(tc.ending, 1)
			require.Regexp(t, tc.happened, said)
			require.Contains(t, said, "the job seems to hang")
			job.Signal(syscall.SIGINT)
			job.Wait().Exits(128 + int(syscall.SIGINT))
		})
	}
}
