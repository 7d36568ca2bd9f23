package outside_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
)

// workingTree returns the files that a release would have, committed or not, by their names.
func workingTree(t *testing.T) map[string][]byte {
	files, tree := map[string][]byte{}, os.DirFS(root)
	ignored, err := fs.ReadFile(tree, ".gitignore")
	require.NoError(t, err)
	isIgnored := func(name string) bool {
		return slices.ContainsFunc(append(strings.Fields(string(ignored)), ".git"), func(pattern string) bool {
			matches, _ := path.Match(strings.Trim(pattern, "/"), path.Base(name))
			return matches && (pattern[0] != '/' || path.Dir(name) == ".")
		})
	}
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case isIgnored(name) && entry.IsDir():
			return fs.SkipDir
		case !isIgnored(name) && entry.Type().IsRegular():
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	return files
}

func writeFiles(t *testing.T, dir string, files map[string][]byte) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
}

// zipProxy returns the URL of a module proxy that holds the files as a release.
func zipProxy(t *testing.T, files map[string][]byte) string {
	inOtherModule := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if files[dir+"/go.mod"] != nil {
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
			_, err = entry.Write(content)
			require.NoError(t, err)
		}
	}
	require.NoError(t, w.Close())
	dir := t.TempDir()
	writeFiles(t, filepath.Join(dir, module, "@v"), map[string][]byte{
		"list":            []byte(release + "\n"),
		release + ".info": []byte(`{"Version": "` + release + `"}`),
		release + ".mod":  files["go.mod"],
		release + ".zip":  archive.Bytes(),
	})
	return "file://" + dir
}

// gitRepository returns the path of a repository in which the files are tagged as a release.
func gitRepository(t *testing.T, files map[string][]byte) string {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "needs git")
	}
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
