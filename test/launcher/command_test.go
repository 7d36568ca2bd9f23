package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// A layout is the options that say where and how a job runs.
type layout []string

var (
	oneMachine = slots(4)
	twoHosts   = layout{"--mca", "plm", "fork", "-H", "a:2,b:2"}
)

func slots(n int) layout { return layout{"-H", fmt.Sprint("localhost:", n)} }

// everywhere runs a test with four slots on this machine, and with two on each of two pretend hosts.
func everywhere(t *testing.T, test func(t *testing.T, on layout)) {
	t.Parallel()
	layouts := map[string]layout{"one machine": oneMachine, "two hosts": twoHosts}
	for _, name := range testenv.OneOf(t, "one machine", "two hosts") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, layouts[name])
		})
	}
}

// onEach runs a test with the layout of a job of some ranks on each of the fabrics.
func onEach(t *testing.T, fabrics []testfabric.Fabric, test func(t *testing.T, ranks func(int) layout)) {
	t.Parallel()
	for _, f := range fabrics {
		t.Run(f.Name, func(t *testing.T) {
			t.Parallel()
			test(t, func(n int) layout { return append(f.Mpirun(t, n)[1:], "--oversubscribe") })
		})
	}
}

func (l layout) command(args ...string) testjob.Command {
	return testjob.Command{Args: slices.Concat([]string{"mpirun"}, l, args)}
}

func (l layout) run(t *testing.T, args ...string) testjob.Result {
	t.Helper()
	return l.command(args...).Run(t)
}

// typed returns a line as it is typed in the folder that has the programs.
func typed(t *testing.T, line string) testjob.Command {
	return testjob.Command{Args: strings.Fields(line), Dir: filepath.Dir(testjob.Program(t, "hello"))}
}

// shell returns options and then a script as the program. In the script, $R is the rank.
func shell(script string, options ...string) []string {
	return append(options, "sh", "-c", "R=$OMPI_COMM_WORLD_RANK; "+script)
}

// folder returns a new folder with some files, given as name, text, name, text. All are executable.
func folder(t *testing.T, files ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		// A file that this process has open while another test forks cannot be run for a moment.
		testjob.Command{Args: []string{"sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, file[1]}}.Run(t).OK()
	}
	return dir
}

// startReady starts a job of four ranks, and waits until each has said that it is ready.
func startReady(t *testing.T, on layout, args ...string) *testjob.Job {
	j := on.command(args...).Start(t)
	j.Await("ready\n", 4)
	return j
}

// eventually waits for what follows a job's end or a signal.
func eventually(t *testing.T, done func() bool, message ...any) {
	t.Helper()
	require.Eventually(t, done, 20*time.Second, 5*time.Millisecond, message...)
}
