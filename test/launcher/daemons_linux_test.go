package launcher

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/proc"
	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// startDaemon starts two ranks with children on a pretend host, and returns their daemon's pid.
func startDaemon(t *testing.T, scratch string, options ...string) (*testjob.Job, int) {
	c := layout{"--mca", "plm", "fork", "-H", "a:2"}.command(shell("sleep 600 & echo $PPID ready; wait", options...)...)
	c.Env = []string{"TMPDIR=" + scratch}
	j := c.Start(t)
	return j, value(strconv.Atoi(strings.Fields(j.Await("ready\n", 2))[0]))
}

func TestLostDaemons(t *testing.T) {
	impatient := []string{"--mca", "plm_base_heartbeat_timeout", "1"}
	fixture.Subtests(t, map[string]func(*testing.T){
		"killed": func(t *testing.T) {
			scratch := t.TempDir()
			j, daemon := startDaemon(t, scratch, "--preload-binary")
			require.NoError(t, syscall.Kill(daemon, syscall.SIGKILL))
			require.Regexp(t, `(?s)^mpirun: lost the daemon on a: .*; it ran ranks 0-1\n$`, j.Wait().Exits(1).Stderr)
			eventually(t, func() bool { return len(value(os.ReadDir(scratch))) == 0 }, "the copies are left")
		},
		"silent": func(t *testing.T) {
			j, daemon := startDaemon(t, t.TempDir(), impatient...)
			require.NoError(t, syscall.Kill(daemon, syscall.SIGSTOP))
			require.Equal(t, "mpirun: lost a: no heartbeat for 1s (plm_base_heartbeat_timeout); it ran ranks 0-1\n", j.Wait().Exits(1).Stderr)
		},
		"silent launcher": func(t *testing.T) {
			testenv.NeedTime(t, "waits for a timeout")
			j, _ := startDaemon(t, t.TempDir(), impatient...)
			j.Signal(syscall.SIGSTOP)
			eventually(t, func() bool {
				return !slices.ContainsFunc(j.Processes(), func(p testjob.Process) bool { return p.Rank >= 0 })
			}, "the ranks or their children are left")
			j.Signal(syscall.SIGCONT)
			j.Wait().Exits(1)
		},
		"a suspended job is not lost": func(t *testing.T) {
			testenv.NeedTime(t, "waits for a timeout")
			j := startReady(t, layout{"--mca", "plm", "fork", "-H", "localhost,a:2,b"},
				shell(`trap 'echo resumed; exit' USR1; sleep 600 >/dev/null 2>&1 & echo ready; wait`, impatient...)...)
			j.Signal(syscall.SIGTSTP)
			for _, p := range j.Processes() {
				if p.Pid == j.Pid() || p.Rank >= 0 {
					eventually(t, func() bool { return strings.HasPrefix(proc.Status(p.Pid, "State"), "T") }, "%v has not stopped", p)
				}
			}
			time.Sleep(1300 * time.Millisecond)
			j.Signal(syscall.SIGCONT)
			j.Signal(syscall.SIGUSR1)
			require.Equal(t, 4, strings.Count(j.Wait().Stdout, "resumed\n"))
		},
	})
}
