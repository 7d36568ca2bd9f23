package manual

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// goInExample runs the go command in examples/unixbtl, a transport in a module of its own. It would
// refuse any import of an internal package from there.
func goInExample(t *testing.T, args ...string) {
	t.Helper()
	testenv.NeedLinux(t)
	cmd := exec.Command("go", args...)
	cmd.Dir = filepath.Join(root, "examples", "unixbtl")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestOutsideTransportRunsAJob(t *testing.T) {
	linksPrograms(t)
	ring := filepath.Join(t.TempDir(), "ring")
	goInExample(t, "build", "-o", ring, "./ring")
	r := testjob.Mpirun(t, "-np", "3", "--mca", "btl", "self,unix", "--mca", "btl_base_verbose", "10", ring).OK()
	require.Equal(t, []string{"rank 0 heard from rank 2", "rank 1 heard from rank 0", "rank 2 heard from rank 1"}, r.Lines())
	require.Regexp(t, `rank 1 on \S+ is reached by unix`, r.Stderr)
}

const deadlockedRing = `package main

import (
	"context"

	_ "example.com/unixbtl"
	"github.com/starling-mpi/starling/mpi"
)

func main() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		return world.Ssend(mpi.Buffer{}, 1-world.Rank(), 0)
	})
}
`

func TestAnOutsideTransportsGoroutinesHideNoHang(t *testing.T) {
	linksPrograms(t)
	source, ring := fixture.File(t, "main.go", deadlockedRing), filepath.Join(t.TempDir(), "ring")
	goInExample(t, "build", "-o", ring, source)
	j := testjob.Command{Merge: true, Args: []string{"mpirun", "-np", "2", "--mca", "btl", "self,unix", "--mca", "mpi_hang_notice", "50ms", ring}}.Start(t)
	require.Contains(t, j.Await("the job seems to hang", 1), "main.go:12\n")
	j.Signal(syscall.SIGINT)
	j.Wait()
}
