// Package mpirun_test runs the built launcher as users do.
package mpirun_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){
		"cpus":      printCPUs,
		"listen":    listen,
		"pieces":    writeInPieces,
		"digest":    printDigest,
		"abort":     abortTogether,
		"sum":       sum,
		"wait":      waitForever,
		"misbehave": misbehave,
		"save":      save,
		"parent":    parent,
		"wrap":      wrap,
		"procs":     printProcs,
	})
}

// A layout is the options that give a job four slots.
type layout []string

var (
	oneMachine = layout{"-H", "localhost:4"}
	twoHosts   = layout{"--mca", "plm", "fork", "-H", "a:2,b:2"}
)

// everywhere runs a test with four slots on this machine, and with two on each of two pretend hosts.
func everywhere(t *testing.T, test func(t *testing.T, on layout)) {
	t.Parallel()
	for name, on := range map[string]layout{"one machine": oneMachine, "two hosts": twoHosts} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, on)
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

// atOnce runs cases that mostly sleep, for which go test's limit of one a core is too low.
func atOnce(t *testing.T, cases map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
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

func readFile(t *testing.T, elements ...string) string {
	data, err := os.ReadFile(filepath.Join(elements...))
	require.NoError(t, err)
	return string(data)
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "needs Linux")
	}
}
