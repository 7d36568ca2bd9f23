package launcher_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/mca"
)

const testTimeout = 30 * time.Second

var (
	self = must(os.Executable())
	// These give the host of each rank.
	oneHost   = []string{"localhost", "localhost", "localhost", "localhost"}
	manyHosts = []string{"localhost", "a", "b", "a"}
)

func program(args ...string) []string { return append([]string{self, "rank"}, args...) }
func script(text string) []string     { return []string{"sh", "-c", text} }

func newJob(hosts []string, argv ...string) *launcher.Job {
	// The race detector would hold up each exit for a second.
	job := &launcher.Job{Apps: []launcher.App{{Argv: argv}}, Params: params(), Environ: append(os.Environ(), "GORACE=atexit_sleep_ms=0")}
	for _, name := range hosts {
		if !slices.Contains(job.Hosts, launcher.Host{Name: name}) {
			job.Hosts = append(job.Hosts, launcher.Host{Name: name})
		}
		job.Ranks = append(job.Ranks, launcher.Rank{Host: slices.Index(job.Hosts, launcher.Host{Name: name})})
	}
	return job
}

// params takes names and values in turn. Hosts are pretended unless plm is among them.
func params(pairs ...string) *mca.Params {
	settings := []mca.Setting{{Name: "plm", Value: "fork"}}
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, mca.Setting{Name: pair[0], Value: pair[1]})
	}
	return must(mca.Load(mca.Sources{Program: settings}))
}

type result struct {
	status         int
	stdout, stderr string
}

func (r result) lines() []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(r.stdout, "\n"), "\n"))
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func run(t *testing.T, job *launcher.Job) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	var stdout, stderr buffer
	if job.Stderr = &stderr; job.Stdout == nil {
		job.Stdout = &stdout
	}
	status := launcher.Run(ctx, job)
	require.NoError(t, ctx.Err(), "the job hung: %s", &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// parallel runs cases at once. They mostly sleep, so go test's limit of one a core is too low.
func parallel(t *testing.T, cases map[string]func(*testing.T)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// A launcherProcess is one in a process of its own, whose ranks each print a line of process ids.
type launcherProcess struct {
	*exec.Cmd
	stdout *bufio.Scanner
	stderr buffer
	pids   [][]int
}

func startLauncher(t *testing.T, hosts, argv []string, env ...string) *launcherProcess {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	l := &launcherProcess{Cmd: exec.CommandContext(ctx, self, append([]string{"launcher", strings.Join(hosts, ",")}, argv...)...)}
	l.Env = slices.Concat(os.Environ(), []string{"OMPI_MCA_plm=fork", "GORACE=atexit_sleep_ms=0"}, env)
	l.stdout, l.Stderr = bufio.NewScanner(must(l.StdoutPipe())), &l.stderr
	require.NoError(t, l.Start())
	for range hosts {
		require.True(t, l.stdout.Scan(), "no line from a rank: %s", &l.stderr)
		var pids []int
		for word := range strings.FieldsSeq(l.stdout.Text()) {
			pids = append(pids, must(strconv.Atoi(word)))
		}
		l.pids = append(l.pids, pids)
	}
	return l
}

// finish waits for the launcher, and for every process that was named to be gone.
func (l *launcherProcess) finish(t *testing.T) result {
	t.Helper()
	var stdout strings.Builder
	for l.stdout.Scan() {
		fmt.Fprintln(&stdout, l.stdout.Text())
	}
	_ = l.Wait()
	for _, pid := range slices.Concat(l.pids...) {
		awaitState(t, pid, "Z")
	}
	return result{l.ProcessState.ExitCode(), stdout.String(), l.stderr.String()}
}

// awaitState waits for a process to be in one of some states of ps. One that is gone counts as Z.
func awaitState(t *testing.T, pid int, states string) {
	t.Helper()
	require.Eventually(t, func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if _, noProc := os.Stat("/proc/self"); noProc != nil {
			stat, err = exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
		}
		state := "Z"
		if text := string(stat); err == nil {
			state = strings.TrimSpace(text[strings.LastIndexByte(text, ')')+1:])[:1]
		}
		return strings.Contains(states, state)
	}, testTimeout, 5*time.Millisecond, "process %d is not in a state of %s", pid, states)
}
