package manual

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/internal/version"
)

const release = "v" + version.Number

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// zipProxy returns the URL of a module proxy that holds the files as a release.
func zipProxy(t *testing.T, files map[string]string) string {
	inOtherModule := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if files[dir+"/go.mod"] != "" {
				return true
			}
		}
		return false
	}
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, content := range files {
		if !inOtherModule(name) {
			entry, err := w.Create(module + "@" + release + "/" + name)
			require.NoError(t, err)
			_, err = io.WriteString(entry, content)
			require.NoError(t, err)
		}
	}
	require.NoError(t, w.Close())
	dir := t.TempDir()
	writeFiles(t, filepath.Join(dir, module, "@v"), map[string]string{
		"list":            release + "\n",
		release + ".info": `{"Version": "` + release + `"}`,
		release + ".mod":  files["go.mod"],
		release + ".zip":  archive.String(),
	})
	return "file://" + dir
}

// gitRepository returns the path of a repository in which the files are tagged as a release.
func gitRepository(t *testing.T, files map[string]string) string {
	testenv.NeedTools(t, "git")
	dir := t.TempDir()
	writeFiles(t, dir, files)
	testjob.Command{Dir: dir, Env: isolatedGit(t), Args: []string{"sh", "-ec", `
		git init -q
		git add .
		git -c user.name=test -c user.email=test@example.com -c maintenance.auto=false commit -q -m Release
		git tag ` + release}}.Run(t).OK()
	return dir
}

// isolatedGit keeps git from the tester's settings, and from the network.
func isolatedGit(t *testing.T) []string {
	return []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "config"), "GIT_ALLOW_PROTOCOL=file"}
}
