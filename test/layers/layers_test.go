// Package layers_test holds the code to the layers of CONTRIBUTING.md.
package layers_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/starling-mpi/starling/"

// layers lists folders, top first. A folder holds all that is below it.
var layers = []struct {
	name    string
	folders []string
}{
	{"tests", []string{"test", "internal/testkit"}},
	{"programs", []string{"cmd", "examples", "bench", "internal/launcher"}},
	{"languages", []string{"mpi", "shmem"}},
	{"core", []string{"internal/core", "internal/debug"}},
	{"services", []string{"coll", "osc"}},
	{"messaging", []string{"pml", "internal/revoke", "internal/ucx"}},
	{"transport", []string{"btl", "mtl", "internal/tcp"}},
	{"start-up", []string{"internal/jobenv", "internal/bootstrap"}},
	{"base", []string{"mca", "job", "datatype", "op", "mem", "internal/params", "internal/sys", "internal/text", "internal/version"}},
}

const testLayer = 0

// layerOf returns an index into layers, or -1. The test kit of a package x is x/xtest.
func layerOf(pkg string) int {
	if path.Base(pkg) == path.Dir(pkg)+"test" {
		return testLayer
	}
	for i, layer := range layers {
		if slices.ContainsFunc(layer.folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }) {
			return i
		}
	}
	return -1
}

// A source is a Go file that is not a test, for whatever platform.
type source struct {
	name, pkg string
	imports   map[string]bool // It has Starling's packages: true if the file uses names of one, and false if it only links it.
	exports   []string
	registers bool // It adds a component to the framework in the folder above.
}

func sources(t *testing.T) (files []source) {
	root := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		syntax, err := parser.ParseFile(token.NewFileSet(), name, text, 0)
		require.NoError(t, err)
		file := source{name: name, pkg: path.Dir(name), imports: map[string]bool{}}
		file.registers = regexp.MustCompile(`\t` + regexp.QuoteMeta(path.Base(path.Dir(file.pkg))) + `(\.Framework)?\.Register\(`).Match(text)
		for _, spec := range syntax.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if pkg, ours := strings.CutPrefix(imported, module); ours {
				file.imports[pkg] = spec.Name.String() != "_"
			}
		}
		for name := range syntax.Scope.Objects {
			if token.IsExported(name) {
				file.exports = append(file.exports, name)
			}
		}
		files = append(files, file)
		return nil
	}))
	require.Greater(t, len(files), 100)
	return files
}

func TestImportsPointDown(t *testing.T) {
	for _, file := range sources(t) {
		from := layerOf(file.pkg)
		if from < 0 {
			t.Errorf("%s is in no layer", file.pkg)
			continue
		}
		for pkg := range file.imports {
			if to := layerOf(pkg); to >= 0 && to < from {
				t.Errorf("%s (%s) imports %s (%s)", file.name, layers[from].name, pkg, layers[to].name)
			}
		}
	}
}

// A component is reached through its framework alone. Others may link it, but no component links another.
func TestComponentsKeepToThemselves(t *testing.T) {
	files, isComponent := sources(t), map[string]bool{}
	for _, file := range files {
		if file.registers && layerOf(file.pkg) != testLayer {
			isComponent[file.pkg] = true
		}
	}
	require.Greater(t, len(isComponent), 10)
	for _, file := range files {
		if isComponent[file.pkg] && !strings.HasPrefix(file.pkg, "internal/") && len(file.exports) > 0 {
			t.Errorf("%s exports %v to users", file.name, file.exports)
		}
		for pkg, usesNames := range file.imports {
			if isComponent[pkg] && layerOf(file.pkg) != testLayer && (usesNames || isComponent[file.pkg]) {
				t.Errorf("%s imports the component %s", file.name, pkg)
			}
		}
	}
}
