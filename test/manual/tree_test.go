package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/starling-mpi/starling"

var root, _ = filepath.Abs("../..")

// readTree returns the text of the files that a release would have, committed or not, by their names from the root.
var readTree = sync.OnceValues(func() (map[string]string, error) {
	files, tree := map[string]string{}, os.DirFS(root)
	ignored, err := fs.ReadFile(tree, ".gitignore")
	if err != nil {
		return nil, err
	}
	isIgnored := func(name string) bool {
		return slices.ContainsFunc(append(strings.Fields(string(ignored)), ".git"), func(pattern string) bool {
			matches, _ := path.Match(strings.Trim(pattern, "/"), path.Base(name))
			return matches && (pattern[0] != '/' || path.Dir(name) == ".")
		})
	}
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case isIgnored(name) && entry.IsDir():
			return fs.SkipDir
		case !isIgnored(name) && entry.Type().IsRegular():
			text, err := fs.ReadFile(tree, name)
			files[name] = string(text)
			return err
		}
		return err
	})
})

func workingTree(t *testing.T) map[string]string {
	files, err := readTree()
	require.NoError(t, err)
	return files
}

// hasType reports whether a file has a suffix, and is neither test data nor hidden.
func hasType(name, suffix string) bool {
	return strings.HasSuffix(name, suffix) && !strings.Contains(name, "testdata/") && !strings.Contains("/"+name, "/.")
}

// inSource reports whether a Go file whose name begins with prefix holds the text. This suite's own
// files do not count.
func inSource(t *testing.T, prefix, text string) bool {
	for name, source := range workingTree(t) {
		if strings.HasPrefix(name, prefix) && hasType(name, ".go") && !strings.HasPrefix(name, "test/manual/") && strings.Contains(source, text) {
			return true
		}
	}
	return false
}
