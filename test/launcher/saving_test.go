package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

// saveTime is longer than mpirun waits before it says for whom.
const saveTime = 1500 * time.Millisecond

// save waits for the signal whose number is its first argument, or for the job to fail if that is 0. It
// takes saveTime, and then prints how many ranks took part, through a child. Its second argument
// says what rank 2 does instead.
func save(ctx context.Context, world *mpi.Comm) error {
	deed := ""
	if world.Rank() == 2 {
		deed = os.Args[2]
	}
	number, _ := strconv.Atoi(os.Args[1])
	if number != 0 && deed != "catch-nothing" {
		var stop func()
		ctx, stop = signal.NotifyContext(context.Background(), syscall.Signal(number))
		defer stop()
	}
	child := exec.Command("cat")
	child.Stdout = os.Stdout
	file, _ := child.StdinPipe() // If this fails, so does Start.
	if err := child.Start(); err != nil {
		return err
	}
	_ = world.Barrier() // Rank 2 may fail before the others have left it.
	fmt.Println("ready")
	failBy(world, deed)
	if <-ctx.Done(); deed == "fail-to-save" {
		return errors.New("the disk is full")
	}
	if world.Rank() == 3 && number == 0 {
		return context.Cause(ctx)
	}
	time.Sleep(saveTime)
	savers, err := mpi.AllreduceValue(world, 1, mpi.Sum)
	if err != nil {
		savers = 1
	}
	fmt.Fprintln(file, "saved", savers)
	return errors.Join(err, file.Close(), child.Wait())
}

func TestRanksHaveTimeToSave(t *testing.T) {
	testenv.NeedLinux(t)
	program := testjob.Program(t, "save")
	saver := func(s syscall.Signal, deed string) []string { return []string{program, strconv.Itoa(int(s)), deed} }
	saved := func(t *testing.T, r testjob.Result, ranks, together int) {
		require.Equal(t, ranks, strings.Count(r.Stdout, fmt.Sprintln("saved", together)), r)
		require.NotContains(t, r.Stderr, "mpirun: killed")
	}
	signalled := func(t *testing.T, on layout, s syscall.Signal, args ...string) testjob.Result {
		j := startReady(t, on, args...)
		j.Signal(s)
		return j.Wait().Exits(128 + int(s))
	}
	cases := map[string]func(*testing.T){
		"TERM": func(t *testing.T) {
			r := signalled(t, oneMachine, syscall.SIGTERM, saver(syscall.SIGTERM, "")...)
			saved(t, r, 4, 4)
			require.Contains(t, r.Stderr, "waiting up to 30s for ranks 0-3 to end")
		},
		"INT": func(t *testing.T) {
			saved(t, signalled(t, twoHosts, syscall.SIGINT, saver(syscall.SIGINT, "")...), 4, 4)
		},
		"TERM to the daemons too": func(t *testing.T) {
			j := startReady(t, twoHosts, saver(syscall.SIGTERM, "")...)
			for _, p := range j.Processes() {
				if strings.HasSuffix(p.Args[0], "mpirun") {
					require.NoError(t, syscall.Kill(p.Pid, syscall.SIGTERM))
				}
			}
			saved(t, j.Wait().Exits(143), 4, 4)
		},
		"under a wrapper that dies": func(t *testing.T) {
			saved(t, signalled(t, twoHosts, syscall.SIGTERM, append(shell(`"$0" "$@" | cat`), saver(syscall.SIGTERM, "")...)...), 4, 4)
		},
		"INT under Python": func(t *testing.T) {
			testenv.NeedTime(t, "waits for seconds")
			testenv.NeedTools(t, "python3")
			// The finalizer is slow, so that a signal sent as the program ends would be lost in it.
			wrapper := []string{"python3", "-c", `import subprocess, sys, time
subprocess.Popen.__del__ = lambda _: time.sleep(0.005)
subprocess.run(sys.argv[1:])
time.sleep(600)`}
			saved(t, signalled(t, twoHosts, syscall.SIGINT, append(wrapper, saver(syscall.SIGINT, "")...)...), 4, 4)
		},
		"without MPI, under a wrapper that dies": func(t *testing.T) {
			r := signalled(t, twoHosts, syscall.SIGTERM, shell(`(trap 'sleep 1.5; echo saved 1; exit' TERM; echo ready; while :; do sleep 0.1; done); :`)...)
			saved(t, r, 4, 1)
		},
		"one catches nothing": func(t *testing.T) {
			saved(t, signalled(t, twoHosts, syscall.SIGTERM, saver(syscall.SIGTERM, "catch-nothing")...), 3, 1)
		},
		"one fails to save": func(t *testing.T) {
			r := signalled(t, oneMachine, syscall.SIGTERM, saver(syscall.SIGTERM, "fail-to-save")...)
			require.Regexp(t, "rank 2 .*the disk is full", r.Stderr)
		},
		"after a death": func(t *testing.T) {
			r := twoHosts.run(t, saver(syscall.SIGTERM, "kill")...).Exits(137)
			saved(t, r, 3, 1)
			require.Regexp(t, "^mpirun: rank 2 on b .*\nmpirun: waiting .* ranks 0-1,3 .*\n$", r.Stderr)
		},
	}
	for deed, status := range map[string]int{"kill": 137, "exit 5": 5} {
		cases["nobody is signalled after "+deed] = func(t *testing.T) {
			r := twoHosts.run(t, append([]string{"--mca", "orte_abort_on_non_zero_status", "0"}, saver(0, deed)...)...)
			saved(t, r.Exits(status, "rank 2 on b"), 2, 1)
		}
	}
	fixture.Subtests(t, cases)
}

func TestRanksThatCatchNothingGetNoGrace(t *testing.T) {
	testenv.NeedLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		for _, script := range []string{`exec "$0"`, `"$0" & wait`} { // The second ignores INT.
			j := startReady(t, on, append(shell(script, "--mca", "odls_base_sigkill_timeout", "1h"), testjob.Program(t, "wait"))...)
			j.Signal(syscall.SIGINT)
			j.Wait().Exits(130)
		}
	})
}

func TestSignalThatSlurmSendsToAllIsNotRepeated(t *testing.T) {
	testenv.NeedLinux(t)
	t.Parallel()
	c := testjob.Command{Args: []string{"mpirun", "-np", "2", "--mca", "odls_base_sigkill_timeout", "0.5", testjob.Program(t, "listen")},
		Env: []string{"SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=localhost", "SLURM_TASKS_PER_NODE=2"}}
	j := c.Start(t)
	j.Await("ready\n", 2)
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", j.Pid()))
	require.NoError(t, err)
	if len(lists) == 0 {
		testenv.Missing(t, "this system does not list children")
	}
	for _, list := range lists {
		for word := range strings.FieldsSeq(fixture.Read(t, list)) {
			pid, _ := strconv.Atoi(word)
			require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		}
	}
	j.Signal(syscall.SIGTERM)
	require.Equal(t, 2, strings.Count(j.Wait().Exits(143).Stdout, got(syscall.SIGTERM)))
}
