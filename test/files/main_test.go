package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
)

func TestMain(m *testing.M) {
	testjob.Main(m, map[string]func(){"rewrite": rewrite, "save": save, "misorder": misorder})
}

// fileOf returns the name of a new file, alone in its folder.
func fileOf(t testing.TB, content []byte) string {
	name := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(name, content, 0o600))
	return name
}

func contentOf(t testing.TB, name string) []byte {
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return content
}

// requireAlone requires that a file has some content, and that its folder holds nothing else.
func requireAlone(t testing.TB, name, content string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(name))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Equal(t, content, string(contentOf(t, name)))
}

// sharedFolder returns rank 0's temporary folder, for ranks that may be processes.
func sharedFolder(t *testing.T, world *mpi.Comm) string {
	folder, err := mpi.BcastSlice(world, []byte(t.TempDir()), 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			require.NoError(t, world.Barrier())
		}
	})
	return string(folder)
}

// open opens a file until the rank's test ends.
func open(t *testing.T, c *mpi.Comm, name string, flag int) *mpiio.File {
	f, err := mpiio.OpenFile(c, name, flag, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	return f
}

func errorOf[T any](_ T, err error) error { return err }

// requireError requires a class of error, and each of some phrases.
func requireError(t testing.TB, err, class error, phrases ...string) {
	t.Helper()
	require.ErrorIs(t, err, class)
	require.ErrorAs(t, err, new(*mpi.Error))
	for _, phrase := range phrases {
		require.ErrorContains(t, err, phrase)
	}
}
