package launcher

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

// announce says when the rank has had ample time to enter its wait.
func announce() { time.AfterFunc(300*time.Millisecond, func() { fmt.Println("ready") }) }

func deadlock(_ context.Context, world *mpi.Comm) error {
	if world.Rank() == 1 {
		for range 2 {
			_ = world.Send(mpi.Ptr(new(int64)), 0, 8)
		}
	}
	announce()
	if world.Rank() == 2 {
		return world.Ssend(mpi.Buffer{}, 0, 9)
	}
	_, err := world.Recv(mpi.Buffer{}, world.Rank()+1, 7)
	return err
}

func quit(t *testing.T, ranks int, args ...string) testjob.Result {
	j := slots(ranks).command(args...).Start(t)
	j.Await("ready", ranks)
	j.Signal(syscall.SIGQUIT)
	return j.Wait()
}

func TestDeadlockOnQuit(t *testing.T) {
	t.Parallel()
	r := quit(t, 3, testjob.Program(t, "deadlock")).Exits(131)
	require.Regexp(t, `^mpirun: the state of each rank:
  rank 0 on localhost \(pid \d+\): running
    waits in Recv from 1, tag 7, on the world, for [1-9][\d.]*m?s, at \S+/hang_test.go:31
    no receive matches 2 messages of 8 bytes from 1, tag 8, on the world
    no receive matches a message of 0 bytes from 2, tag 9, on the world
  rank 1 on localhost \(pid \d+\): running
    waits in Recv from 2, tag 7, on the world, for \S+, at \S+/hang_test.go:31
  rank 2 on localhost \(pid \d+\): running
    waits in Ssend to 0, tag 9, on the world, for \S+, at \S+/hang_test.go:29
  rank 0 waits for 1, which waits for 2, which waits for 0
`, r.Stderr)
}

func TestDeadlockOnTimeout(t *testing.T) {
	t.Parallel()
	slots(3).run(t, "--timeout", "1.5", "--get-stack-traces", testjob.Program(t, "deadlock")).
		Exits(110, "rank 0 waits for 1, which waits for 2, which waits for 0", "launcher.deadlock(")
}

func everyWait(ctx context.Context, world *mpi.Comm) (err error) {
	reversed, _ := world.Split(0, -world.Rank())
	// Rank 8 finalizes, which would fail a wait for it.
	others, _ := world.Create([]int{0, 1, 2, 3, 4, 5, 6, 7}, 1)
	window, _ := mpi.AllocWindow[int](others, 1)
	if world.Rank() == 0 {
		_ = window.Lock(1)
	}
	_ = world.Barrier()
	announce()
	switch world.Rank() {
	case 0:
		<-ctx.Done()
	case 1, 2:
		err = others.Barrier()
	case 3:
		_, err = reversed.Probe(ctx, 1, mpi.AnyTag)
	case 4:
		<-world.Irecv(mpi.Buffer{}, mpi.AnySource, 4).Done()
	case 5:
		_, _, err = mpi.WaitAny(world.Irecv(mpi.Buffer{}, 5, 1), world.Irecv(mpi.Buffer{}, 5, 2))
	case 6:
		err = window.Lock(1)
	case 7:
		err = window.Fence()
	}
	return err
}

func TestEveryKindOfWait(t *testing.T) {
	t.Parallel()
	for _, coll := range testenv.First(1, "sm,tuned", "tuned") {
		r := quit(t, 9, "--mca", "coll", coll, testjob.Program(t, "everyWait")).Exits(131)
		for _, want := range []string{
			`rank 0 .*\n    waits in no MPI call\n`,
			`ranks 1-2 on localhost: running\n    waits in Barrier on communicator 0.\d+ \(from Create, size 8\), for`,
			`rank 3 .*\n    waits in Probe from 1, tag AnyTag, on communicator 8.\d+ \(from Split, size 9\), whose 1 is rank 7, for`,
			`rank 4 .*\n    has a Done channel for Irecv from AnySource, tag 4, on the world, for`,
			`rank 5 .*\n    waits in WaitAny for Irecv from 5, tag 1, .*\n    waits in WaitAny for Irecv from 5, tag 2, `,
			`rank 6 .*\n    waits in Lock on a window of rank 1, for`,
			`rank 7 .*\n    waits in Fence on communicator 0.\d+ \(from AllocWindow, size 8\), for`,
			`rank 8 .*\n    waits in Finalize, for`,
		} {
			require.Regexp(t, want, r.Stderr)
		}
		require.NotRegexp(t, `, for [^,\n]+\n`, r.Stderr, "each wait has the program's line")
		require.NotContains(t, r.Stderr, "waits for itself", "WaitAny has no one peer")
	}
}

func oneSided(ctx context.Context, world *mpi.Comm) (err error) {
	pes, _ := shmem.Open(world)
	flag, _ := shmem.Alloc[int64](pes, 1)
	mutex, _ := shmem.NewMutex(pes)
	window, _ := mpi.NewWindow(world, make([]int, 1))
	if world.Rank() == 0 {
		_, _ = mutex.Lock(), window.Lock(0)
	}
	_ = world.Barrier()
	announce()
	switch world.Rank() {
	case 0:
		_, err = shmem.WaitUntil(ctx, flag, 0, func(v int64) bool { return v != 0 })
	case 1:
		err = mutex.Lock()
	case 2:
		err = pes.Barrier()
	case 3:
		err = window.RLock(0)
	case 4:
		err = window.Free()
	}
	return err
}

func TestWaitsInWindowsAndSHMEM(t *testing.T) {
	t.Parallel()
	r := quit(t, 5, "--mca", "mpi_pretend_nodes", "a,a,a,b,b", testjob.Program(t, "oneSided")).Exits(131)
	for _, want := range []string{
		`rank 0 .*\n    waits in WaitUntil, for ([\d.]+s|\d\dms|\d\d\dms)`,
		`rank 1 .*\n    waits in Irecv from 0, .*\(from Dup`,
		`rank 2 .*\n    waits in Barrier on`,
		`rank 3 .*\n    waits in Lock on a window of rank 0, for`,
		`rank 4 .*\n    waits in Free on communicator`,
	} {
		require.Regexp(t, want, r.Stderr)
	}
}

func otherRoots(_ context.Context, world *mpi.Comm) error {
	announce()
	return world.Bcast(mpi.Ptr(new(int)), 1-world.Rank())
}

// Neither rank sends, so only the report can show that they disagree.
func TestReportNamesTheRoots(t *testing.T) {
	t.Parallel()
	quit(t, 2, testjob.Program(t, "otherRoots")).Exits(131, "waits in Bcast on the world, with root 1", "waits in Bcast on the world, with root 0")
}
