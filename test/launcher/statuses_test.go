package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
	"github.com/starling-mpi/starling/shmem"
)

// failBy ends the rank by a deed such as "exit 5" or "kill". It ignores a deed that it does not know.
func failBy(world *mpi.Comm, deed string) {
	verb, number, _ := strings.Cut(deed, " ")
	status, _ := strconv.Atoi(number)
	switch verb {
	case "exit":
		os.Exit(status)
	case "abort":
		world.Abort(status)
	case "panic":
		panic("out of cheese")
	case "kill":
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
}

// misbehave has rank 2 fail at a stage and by a deed, which are its arguments. The others enter a barrier.
func misbehave() {
	isDue := func(stage string) bool { return stage == os.Args[1] && os.Getenv("OMPI_COMM_WORLD_RANK") == "2" }
	deed := os.Args[2]
	if isDue("before Init") {
		failBy(nil, deed)
	}
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		if isDue("at work") {
			failBy(world, deed)
			return world.Send(mpi.Buffer{}, 99, 0)
		}
		return world.Barrier()
	})
	if isDue("after Finalize") {
		failBy(nil, deed)
	}
	time.Sleep(100 * time.Millisecond) // This is long enough to be killed, if the launcher were to do that.
	fmt.Println("results written")
}

func TestExitStatuses(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for _, tc := range []struct {
			stage, deed string
			status      int
			text        string
		}{
			{"at work", "exit 5", 5, "status 5"},
			{"at work", "exit 0", 1, "Finalize"},
			{"before Init", "exit 5", 5, "status 5"},
			{"before Init", "exit 0", 1, "Init"},
			{"at work", "kill", 137, "SIGKILL"},
			{"at work", "panic", 2, "out of cheese"},
			{"at work", "abort 7", 7, "abort"},
			{"at work", "abort -1", 255, "abort"},
			{"at work", "abort 0", 1, "abort"},
			{"at work", "abort 256", 1, "abort"},
			{"at work", "abort 259", 3, "abort"},
			{"at work", "error", 1, "99"},
		} {
			runs := testenv.Pick(1, 2)
			if tc.status == 5 { // Here a survivor's own exit most nearly wins the race.
				runs = testenv.Pick(1, 100)
			}
			for range runs {
				r := on.run(t, testjob.Program(t, "misbehave"), tc.stage, tc.deed).Exits(tc.status, "rank 2", tc.text)
				require.Equal(t, 1, strings.Count("\n"+r.Stderr, "\nmpirun: "), r)
				require.Empty(t, r.Stdout)
			}
		}
	})
}

func TestOthersFinishAfterAFinalizedRankFails(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		r := on.run(t, testjob.Program(t, "misbehave"), "after Finalize", "exit 5").Exits(5, "rank 2")
		require.Equal(t, 3, strings.Count(r.Stdout, "results written\n"))
	})
}

func TestFirstFailureSetsTheStatus(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for script, status := range map[string]int{"exit 255": 255, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
			r := on.run(t, shell("test $R = 2 || exec sleep 600; "+script)...).Exits(status, "rank 2 on ")
			require.Equal(t, 1, strings.Count(r.Stderr, "\n"), r)
		}
	})
}

func TestTimeout(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		on.run(t, "--timeout", "0.1", "sleep", "600").Exits(110, "time limit")
		c := on.command("sleep", "600")
		c.Env = []string{"MPIEXEC_TIMEOUT=0.1"}
		c.Run(t).Exits(110, "time limit")
		on.run(t, "--timeout", "600", "true").OK()
	})
}

func abortTogether(_ context.Context, world *mpi.Comm) error {
	world.Abort(3)
	return nil
}

func abortPEs(_ context.Context, world *shmem.World) error {
	_ = world.Sync() // All have opened the world, so an error can only be a quicker PE's abort.
	world.Abort(3)
	return nil
}

func TestEightAbortsAreOneMessage(t *testing.T) {
	t.Parallel()
	for _, line := range testenv.First(1, "mpirun --mca plm fork -H a:4,b:4 %s ./abort", "mpirun -H localhost:8 %s ./abort", "oshrun -np 8 %s ./abortPEs") {
		r := typed(t, fmt.Sprintf(line, "")).Run(t).Exits(3, "7 more ranks")
		require.Equal(t, 1, strings.Count(r.Stderr, "aborted"), r)
		r = typed(t, fmt.Sprintf(line, "--mca orte_base_help_aggregate 0")).Run(t).Exits(3)
		require.Equal(t, 8, strings.Count(r.Stderr, "aborted"), r)
	}
}

func failOnLastRank(_ context.Context, world *mpi.Comm) error {
	if world.Rank() == world.Size()-1 {
		return errors.New("no input file")
	}
	return world.Barrier()
}

func TestMainAbortsWithTheBodysError(t *testing.T) {
	t.Parallel()
	result := testjob.Mpirun(t, "-np", "2", testjob.Program(t, "fails")).Exits(1, "rank 1", "no input file")
	require.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
}

func careless(_ context.Context, world *mpi.Comm) error {
	r := world.Irecv(mpi.Buffer{}, 0, 0)
	r.Cancel()
	fmt.Println(mpi.WaitAll(r) != nil)
	fmt.Println(world.Send(mpi.Buffer{}, 9, 0) != nil)
	return nil
}

func TestErrorsAreFatalOnRequest(t *testing.T) {
	t.Parallel()
	careless := testjob.Program(t, "careless")
	require.Equal(t, "true\ntrue\n", testjob.Mpirun(t, "-np", "1", careless).OK().Stdout)
	result := testjob.Mpirun(t, "-np", "1", "--mca", "mpi_errors_are_fatal", "1", careless).Exits(1, "Send to 9, tag 0: invalid rank")
	require.Equal(t, "true\n", result.Stdout, "a canceled receive is what the program asked for")
}

func badGob(ctx context.Context, world *mpi.Comm) error {
	if err := mpigob.Send(world, "text", 0, 0); err != nil {
		return err
	}
	m, _ := world.Mprobe(ctx, 0, 0)
	_, err := mpigob.Decode[int](m)
	fmt.Println(err)
	return nil
}

func TestGobErrorsAreLikeOthers(t *testing.T) {
	t.Parallel()
	program := testjob.Program(t, "badGob")
	require.Contains(t, testjob.Mpirun(t, "-np", "1", program).OK().Stdout, "mpi: rank 0: mpigob.Decode: ")
	testjob.Mpirun(t, "-np", "1", "--mca", "mpi_errors_are_fatal", "1", program).Exits(1, "mpigob.Decode: ")
}
