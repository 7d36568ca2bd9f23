package launcher_test

import (
	"context"
	"os"
	"slices"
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
