package mpirun_test

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// listen names each signal that it gets, and ends on none.
func listen() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGINT, syscall.SIGTERM)
	fmt.Println("ready")
	for s := range signals {
		fmt.Printf("got %d.\n", s)
	}
}

func got(s syscall.Signal) string { return fmt.Sprintf("got %d.", s) }

// startReady starts a job of four ranks, and waits until each has said that it is ready.
func startReady(t *testing.T, on layout, args ...string) *testjob.Job {
	j := on.command(args...).Start(t)
	j.Await("ready\n", 4)
	return j
}

func TestFirstFailureSetsTheStatus(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		for script, status := range map[string]int{"exit 255": 255, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
			r := on.run(t, shell("test $R = 2 || exec sleep 600; "+script)...).Exits(status, "rank 2 on ")
			require.Equal(t, 1, strings.Count(r.Stderr, "\n"), r)
		}
	})
}

func TestFailureNeedNotEndTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		r := on.run(t, shell("test $R = 2 && exit 5; sleep 1; echo $R", "--mca", "orte_abort_on_non_zero_status", "0")...).Exits(5)
		require.Equal(t, []string{"0", "1", "3"}, r.Lines())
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

func TestSignalsThatEndTheJob(t *testing.T) {
	needLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
			j := startReady(t, on, shell("sleep 600 & echo ready; wait")...) // children end too
			j.Signal(s)
			// A shell ends its loop only if the command has died of the Ctrl-C.
			require.Equal(t, s == syscall.SIGKILL || s == syscall.SIGINT, j.Wait().Exits(128+int(s)).Killed)
		}
	})
}

func TestOtherSignalsArePassedOn(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		j := startReady(t, on, "--mca", "odls_base_sigkill_timeout", "0.2", testjob.Program(t, "listen"))
		for _, s := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM} {
			j.Signal(s)
			j.Await(got(s), 4)
		}
		j.Signal(syscall.SIGTERM) // which these ranks outlast, until they are killed
		j.Wait().Exits(128+int(syscall.SIGTERM), "killed ranks 0-3 after 200ms")
	})
}

func TestSecondInterruptKillsAtOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		j := startReady(t, on, "--mca", "odls_base_sigkill_timeout", "3600", testjob.Program(t, "listen"))
		j.Signal(syscall.SIGINT)
		j.Await(got(syscall.SIGINT), 4)
		j.Signal(syscall.SIGINT)
		require.NotContains(t, j.Wait().Exits(130, "killed ranks 0-3 at Ctrl-C").Stdout, got(syscall.SIGTERM))
	})
}

func stopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") T ")
}

func TestStopAndResume(t *testing.T) {
	needLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		j := startReady(t, on, shell("echo ready; exec sleep 600")...)
		awaitStopped := func(want int) {
			require.Eventually(t, func() bool {
				count := 0
				for _, p := range j.Processes() {
					if (p.Rank >= 0 || p.Pid == j.Pid()) && stopped(p.Pid) {
						count++
					}
				}
				return count == want
			}, time.Minute, 5*time.Millisecond)
		}
		j.Signal(syscall.SIGTSTP)
		awaitStopped(5)
		j.Signal(syscall.SIGCONT)
		awaitStopped(0)
		j.Signal(syscall.SIGTERM)
		j.Wait().Exits(128 + int(syscall.SIGTERM))
	})
}
