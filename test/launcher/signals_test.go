package launcher

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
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

func TestSignalsThatEndTheJob(t *testing.T) {
	testenv.NeedLinux(t)
	everywhere(t, func(t *testing.T, on layout) {
		for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
			for _, script := range testenv.First(1, // Children end too.
				"sleep 600 & echo ready; wait", "trap '' TERM; sleep 600 & echo ready; wait", "setsid sh -c 'echo ready; exec sleep 600' & wait",
			) {
				j := startReady(t, on, shell(script, "--mca", "odls_base_sigkill_timeout", "0.2")...)
				j.Signal(s)
				// A shell ends its loop only if the command has died of the Ctrl-C.
				require.Equal(t, s == syscall.SIGKILL || s == syscall.SIGINT, j.Wait().Exits(128+int(s)).Killed)
			}
		}
	})
}

func TestNohup(t *testing.T) {
	t.Parallel()
	args := shell("kill -HUP $PPID; sleep 0.2; echo alive", "nohup", testjob.Build(t, "cmd/mpirun"), "-np", "1")
	r := testjob.Command{Args: args}.Run(t).OK()
	require.Equal(t, "alive\n", r.Stdout+r.Stderr)
}

func TestOtherSignalsArePassedOn(t *testing.T) {
	everywhere(t, func(t *testing.T, on layout) {
		j := startReady(t, on, "--mca", "odls_base_sigkill_timeout", "0.2", testjob.Program(t, "listen"))
		for _, s := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM} {
			j.Signal(s)
			j.Await(got(s), 4)
		}
		j.Signal(syscall.SIGTERM) // These ranks outlast it, until they are killed.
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

// waitForever waits for a message that nobody sends.
func waitForever(_ context.Context, world *mpi.Comm) error {
	fmt.Println("ready")
	_, err := world.Recv(mpi.Buffer{}, (world.Rank()+1)%world.Size(), 7)
	return err
}

func TestSignalsWhileRanksWait(t *testing.T) {
	testenv.NeedLinux(t)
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
			require.Empty(t, value(os.ReadDir(scratch)))
		}
	})
}

// sharedFiles returns the names of what a job's processes have mapped to share and write.
func sharedFiles(t *testing.T, j *testjob.Job) (files []string) {
	for _, p := range j.Processes() {
		for line := range strings.Lines(fixture.Read(t, "/proc", strconv.Itoa(p.Pid), "maps")) {
			if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "rw-s" {
				files = append(files, fields[5])
			}
		}
	}
	return files
}
