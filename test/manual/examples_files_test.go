package manual

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// The first job needs thousands of sweeps, so the signal finds it at work. The example's own test compares the bits.
func TestHeatSavesOnASignal(t *testing.T) {
	linksPrograms(t)
	folder := t.TempDir()
	heat := func(ranks, tolerance string) testjob.Command {
		return testjob.Command{Dir: folder, Args: []string{"mpirun", "-np", ranks, testjob.Build(t, "examples/heat"),
			"-width", "1200", "-height", "1200", "-tolerance", tolerance}}
	}
	job := heat("3", "1e-13").Start(t)
	job.Await("sweep   100", 1)
	job.Signal(syscall.SIGTERM)
	require.Contains(t, job.Wait().Exits(128+int(syscall.SIGTERM)).Stdout, "saving heat.npy")

	require.Contains(t, heat("2", "1").Run(t).OK().Stdout, "going on from heat.npy")
	require.NoFileExists(t, filepath.Join(folder, "heat.npy"))
}

func TestGroupBy(t *testing.T) {
	linksPrograms(t)
	random, groups := rand.New(rand.NewPCG(3, 4)), map[string]string{}
	var input, want strings.Builder
	for i := range 5000 {
		key := fmt.Sprint("k", random.IntN(700))
		fmt.Fprintf(&input, "%s  value %d\r\n", key, i)
		groups[key] += fmt.Sprint("\tvalue ", i)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		fmt.Fprintln(&want, key+groups[key])
	}
	output := filepath.Join(t.TempDir(), "groups")
	for text, want := range map[string]string{input.String(): want.String(), "": "", "\ufeffb\n\n a\t1\nb 2": "a\t1\nb\t\t2\n"} {
		for _, ranks := range rankCounts {
			runExample(t, ranks, "groupby", "-o", output, fixture.File(t, "input", text)).OK()
			require.Equal(t, want, fixture.Read(t, output))
		}
	}
	runExample(t, 3, "groupby", "-o", output, fixture.File(t, "input", "\x1f\x8b")).Exits(1, "gunzip")
}
