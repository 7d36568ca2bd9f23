package mpitest

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/mpi"
)

// testVariable tells a copy of the test binary which test it is a rank of.
const testVariable = "STARLING_MPITEST"

// RunProcs runs the ranks as processes, by starting the test binary again. They talk as the ranks
// of a real job do.
//
// Each process runs the test from its start up to this call, then the body, and nothing after it.
// So the test must reach the call the same way each time, and the ranks share no variables and no
// t.TempDir with it or each other.
func RunProcs(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	opts = prepare(t, ranks, body, opts)
	wasRank := false
	// The subtest's name tells this call from others in the same test.
	t.Run("procs", func(t *testing.T) {
		switch os.Getenv(testVariable) {
		case "":
			launchRanks(t, ranks, hangTimeout(opts))
		case t.Name():
			wasRank = true
			runAsRank(t, body, opts)
		}
	})
	if wasRank {
		t.SkipNow()
	}
}

func runAsRank(t *testing.T, body func(*testing.T, *mpi.Comm), opts []mpi.Option) {
	s, err := mpi.Init(opts...)
	if err != nil {
		t.Fatal(err)
	}
	returned := false
	t.Cleanup(func() {
		if t.Failed() || !returned && !t.Skipped() {
			return // The exit status ends the job.
		}
		if err := s.Finalize(); err != nil {
			t.Error(err)
		}
	})
	body(t, s.World())
	returned = true
}

// newJob returns a job whose ranks are copies of the test binary, with these arguments.
func newJob(tb testing.TB, ranks int, hangTimeout time.Duration, args ...string) *launcher.Job {
	binary, err := os.Executable()
	if err != nil {
		tb.Fatalf("mpitest: cannot find the test binary: %v", err)
	}
	app := launcher.App{
		Argv: append([]string{binary}, args...),
		// Without this, a binary with the race detector idles for a second before it exits.
		Env: []string{testVariable + "=" + tb.Name(), "GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")},
	}
	for _, name := range []string{"test.short", "test.gocoverdir"} {
		if f := flag.Lookup(name); f != nil && f.Value.String() != f.DefValue {
			app.Argv = append(app.Argv, "-"+name+"="+f.Value.String())
		}
	}
	return &launcher.Job{
		Hosts: []launcher.Host{{Name: "localhost"}},
		Apps:  []launcher.App{app},
		Ranks: make([]launcher.Rank, ranks),

		Name: "mpitest", HangTimeout: hangTimeout, ReportState: true,
	}
}

func launchRanks(t *testing.T, ranks int, hangTimeout time.Duration) {
	var messages bytes.Buffer
	job := newJob(t, ranks, hangTimeout, "-test.v", "-test.run="+exactly(t.Name()))
	job.Stderr, job.Output, job.Timeout = &messages, launcher.Output{Merge: true, Dir: t.TempDir(), NoCopy: true}, timeLimit(t)
	status := launcher.Run(t.Context(), job)

	for rank := range ranks {
		folder := fmt.Sprintf("rank.%0*d", len(strconv.Itoa(ranks)), rank)             // The launcher pads the number.
		output, _ := os.ReadFile(filepath.Join(job.Output.Dir, "1", folder, "stdout")) // There is none if the rank never started.
		name := t.Name()
		t.Run(rankName(rank), func(t *testing.T) { replay(t, string(output), name, status == 0) })
	}
	fmt.Fprint(t.Output(), messages.String())
	if status != 0 {
		t.Errorf("the job ended with status %d", status)
	}
}

// exactly returns the pattern for -run that selects just the named test.
func exactly(name string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return strings.Join(levels, "/")
}

var framing = regexp.MustCompile(`^(=== (RUN|NAME|PAUSE|CONT) |\s*--- (PASS|FAIL|SKIP): |(PASS|FAIL)$|coverage: )`)

// replay gives a subtest the output and the result of a rank that ran the named test.
func replay(t *testing.T, output, name string, jobPassed bool) {
	for line := range strings.Lines(output) {
		if !framing.MatchString(strings.TrimSuffix(line, "\n")) {
			fmt.Fprint(t.Output(), strings.TrimPrefix(line, "    "))
		}
	}
	switch {
	case strings.Contains(output, "--- SKIP: "+name+" ("):
		t.SkipNow()
	case strings.Contains(output, "--- PASS: "+name+" ("):
	case jobPassed:
		t.Error("the process never reached RunProcs: the test must take the same course each time it runs")
	default:
		t.Fail()
	}
}
