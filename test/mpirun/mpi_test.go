package mpirun_test

import (
	"context"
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
)

// sum prints the rank, the sum of all ranks, and its arguments.
func sum() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		total, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
		fmt.Println(world.Rank(), total, os.Args[1:])
		return err
	})
}

// waitForever waits for a message that nobody sends.
func waitForever() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		fmt.Println("ready")
		_, err := world.Recv(mpi.Buffer{}, (world.Rank()+1)%world.Size(), 7)
		return err
	})
}

// misbehave takes a rank, what that rank does, and a status. The others enter a barrier.
func misbehave() {
	chosen, deed := os.Args[1] == os.Getenv("OMPI_COMM_WORLD_RANK"), os.Args[2]
	status, _ := strconv.Atoi(os.Args[3])
	if chosen && deed == "exit-before-init" {
		os.Exit(status)
	}
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		switch {
		case !chosen:
		case deed == "exit":
			os.Exit(status)
		case deed == "abort":
			world.Abort(status)
		case deed == "panic":
			panic("on purpose")
		case deed == "kill":
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		case deed == "err":
			return world.Send(mpi.Buffer{}, 99, 0)
		}
		return world.Barrier()
	})
	if chosen {
		os.Exit(status)
	}
	time.Sleep(100 * time.Millisecond) // long enough to be killed, if the launcher were to
	fmt.Println("results written")
}

func TestProgramsFormOneWorld(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		r := on.run(t, "-n", "1", program, "a", ":", "-n", "3", "sh", "-c", `"$0" b; exit $?`, program).OK()
		require.Equal(t, []string{"0 6 [a]", "1 6 [b]", "2 6 [b]", "3 6 [b]"}, r.Lines())
		require.Empty(t, r.Stderr)
	})
}

func TestParametersForAbsentHardwareChangeNothing(t *testing.T) {
	t.Parallel()
	line := "oshrun -np 8 --bind-to core -x SHMEM_SYMMETRIC_HEAP_SIZE=1024M --mca btl_openib_if_include mlx4_0:1 " +
		"-x MXM_RDMA_PORTS=mlx4_0:1 --mca rmaps_base_dist_hca mlx4_0:1 --mca sshmem_verbs_hca_name mlx4_0:1 " +
		"-mca coll ^hcoll -mca pml ob1 -mca btl self,vader -q"
	needLinux(t)
	r := testjob.Command{Args: append(strings.Fields(line), testjob.Program(t, "sum"))}.Run(t).OK()
	require.Equal(t, 8, strings.Count(r.Stdout, " 28 []\n"))
	require.Empty(t, r.Stderr)
}

func TestRanksCheckTheirParameters(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		program := testjob.Program(t, "sum")
		r := on.run(t, "--mca", "btl", "self,carrier_pigeon", program).Exits(1, "carrier_pigeon", "tcp")
		require.Equal(t, 1, strings.Count(r.Stderr, "tcp"), r)

		tune := folder(t, "tune", "\nbtl_tcp_eager_limit = lots\n") + "/tune"
		on.run(t, "--tune", tune, program).Exits(1, "btl_tcp_eager_limit", "lots", tune+":2")

		r = on.run(t, "--mca", "btl_tcp_eager_limt", "8k", program).OK()
		require.Regexp(t, "^.*btl_tcp_eager_limt.*btl_tcp_eager_limit.*\n$", r.Stderr)
	})
}

func TestExitStatuses(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for _, tc := range []struct {
			deed, argument string
			status         int
			text           string
		}{
			{"exit", "5", 5, "status 5"},
			{"exit", "0", 1, "Finalize"},
			{"exit-before-init", "5", 5, "status 5"},
			{"exit-before-init", "0", 1, "Init"},
			{"kill", "0", 137, "SIGKILL"},
			{"panic", "0", 2, "on purpose"},
			{"abort", "7", 7, "abort"},
			{"abort", "-1", 255, "abort"},
			{"abort", "0", 1, "abort"},
			{"abort", "256", 1, "abort"},
			{"err", "0", 1, "99"},
		} {
			runs := 1
			if testenv.Long() {
				runs = 2
				if tc.status == 5 { // where a survivor's own exit most nearly wins the race
					runs = 100
				}
			}
			for range runs {
				r := on.run(t, testjob.Program(t, "misbehave"), "2", tc.deed, tc.argument).Exits(tc.status, "rank 2", tc.text)
				require.Equal(t, 1, strings.Count("\n"+r.Stderr, "\nmpirun: "), r)
				require.Empty(t, r.Stdout)
			}
		}
	})
}

func TestOthersFinishAfterAFinalizedRankFails(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		r := on.run(t, testjob.Program(t, "misbehave"), "2", "exit-after-finalize", "5").Exits(5, "rank 2")
		require.Equal(t, 3, strings.Count(r.Stdout, "results written\n"))
	})
}

func TestSignalsWhileRanksWait(t *testing.T) {
	needLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
			scratch := t.TempDir()
			j := startReady(t, on, "-x", "TMPDIR="+scratch, testjob.Program(t, "wait"))
			files := sharedFiles(t, j)
			j.Signal(s)
			j.Wait().Exits(128 + int(s))
			for _, file := range files {
				require.NoFileExists(t, file)
			}
			left, err := os.ReadDir(scratch)
			require.NoError(t, err)
			require.Empty(t, left)
		}
	})
}

// sharedFiles returns the names of what a job's processes have mapped to share and write.
func sharedFiles(t *testing.T, j *testjob.Job) (files []string) {
	for _, p := range j.Processes() {
		for line := range strings.Lines(readFile(t, "/proc", strconv.Itoa(p.Pid), "maps")) {
			if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "rw-s" {
				files = append(files, fields[5])
			}
		}
	}
	return files
}

func TestStateOnTimeout(t *testing.T) {
	t.Parallel()
	testjob.Mpirun(t, "-np", "2", "--timeout", "1", "--report-state-on-timeout", testjob.Program(t, "wait")).Exits(110, "time limit", "localhost")
}

func TestStackTraces(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		j := startReady(t, on, "--get-stack-traces", testjob.Program(t, "wait"))
		j.Signal(syscall.SIGQUIT) // which does what a time limit does, at a known moment
		j.Wait().Exits(128+int(syscall.SIGQUIT), "rank 3 on ", "goroutine ", "waitForever")
	})
}
