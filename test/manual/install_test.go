package manual

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/fixture"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/internal/version"
)

// A newcomer has Go, an empty module cache and a folder with the README's program. Starling's
// dependencies come from the tester's cache, so nothing needs the network.
type newcomer struct {
	t        *testing.T
	dir, bin string
	env      []string
}

// arrive makes a newcomer who also has some proxies. Those who share a folder for their module cache,
// one after the other, share what the first of them compiles.
func arrive(t *testing.T, cache string, proxies ...string) *newcomer {
	proxies = append(proxies, "file://"+filepath.Join(moduleCache(t), "cache", "download"))
	n := &newcomer{t: t, dir: t.TempDir(), bin: t.TempDir()}
	n.env = append(isolatedGit(t), "GOMODCACHE="+cache, "GOPROXY="+strings.Join(proxies, ","), "GOSUMDB=off", "GOWORK=off",
		"GOFLAGS=-modcacherw", "GOBIN="+n.bin, "PATH="+n.bin+":"+os.Getenv("PATH"))
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(cache)) })
	writeFiles(t, n.dir, map[string]string{"main.go": blockWith(t, "README.md", "package main")})
	n.types("go mod init hello")
	return n
}

func (n *newcomer) types(script string) testjob.Result {
	n.t.Helper()
	return testjob.Command{Args: []string{"sh", "-ec", script}, Dir: n.dir, Env: n.env, Limit: 8 * time.Minute}.Run(n.t).OK()
}

// downloads returns the folder and the checksum of the release, whose zip the go command has checked.
func (n *newcomer) downloads() (dir, sum string) {
	var m struct{ Dir, Sum string }
	require.NoError(n.t, json.Unmarshal([]byte(n.types("go mod download -json "+module+"@"+release).Stdout), &m))
	return m.Dir, m.Sum
}

func (n *newcomer) runsTheProgram() {
	for _, name := range []string{"mpibench", "mpiinfo", "mpirun", "oshrun"} {
		checkDescribesItself(n.t, name, filepath.Join(n.bin, name))
	}
	require.Equal(n.t, []string{
		"rank 0 of 3: the ranks add up to 3",
		"rank 1 of 3: the ranks add up to 3",
		"rank 2 of 3: the ranks add up to 3",
	}, n.types("go build; mpirun -np 3 ./hello").Lines())
}

// blockWith returns the first code block of a page that holds some text.
func blockWith(t *testing.T, page, text string) string {
	blocks := parsePage(page, workingTree(t)[page]).blocks
	i := slices.IndexFunc(blocks, func(b block) bool { return strings.Contains(b.text, text) })
	require.NotEqual(t, -1, i, "%s has no block with %q", page, text)
	return blocks[i].text
}

func TestInstalling(t *testing.T) {
	linksPrograms(t)
	files, cache := workingTree(t), t.TempDir()
	var zipSum string
	t.Run("from a module zip", func(t *testing.T) {
		n := arrive(t, cache, zipProxy(t, files))
		n.types("go mod tidy; go install " + module + "/cmd/...@latest")
		n.runsTheProgram()
		var dir string
		dir, zipSum = n.downloads()
		for _, name := range []string{"LICENSE", "README.md", "go.sum", "docs/getting-started.md", "examples/heat/main.go"} {
			assert.FileExists(t, filepath.Join(dir, name))
		}
		assert.NotRegexp(t, `(?m)^(replace|exclude)`, files["go.mod"], "go install refuses such a module")
	})
	t.Run("from a git URL", func(t *testing.T) {
		repository := gitRepository(t, files)
		n := arrive(t, cache)
		n.types(strings.ReplaceAll(blockWith(t, "docs/installing.md", "insteadOf"), "/path/to/starling", repository))
		n.runsTheProgram()
		if _, sum := n.downloads(); zipSum != "" {
			assert.Equal(t, zipSum, sum, "the go command makes another zip of these files")
		}
	})
}

func checkDescribesItself(t *testing.T, name, path string) {
	for option, want := range map[string]string{
		"--version": `^` + regexp.QuoteMeta(name+" (Starling) "+version.Number) + `\n$`,
		"--help":    `(?i)^usage: .*` + name,
	} {
		r := testjob.Command{Args: []string{path, option}}.Run(t).OK()
		assert.Regexp(t, want, r.Stdout, name)
		assert.Empty(t, r.Stderr, name)
	}
}

const release = "v" + version.Number

func writeFiles(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		fixture.Write(t, filepath.Join(dir, name), content)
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
