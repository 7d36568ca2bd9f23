// Package layers_test holds the code to the layers of docs/architecture.md.
package layers_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/starling-mpi/starling/"
)

// layers lists folders, top first. A folder holds those below it, unless they are listed too.
var layers = []struct {
	name    string
	folders []string
}{
	{"tests", []string{"test", "internal/testkit/inprocess", "internal/testkit/testfabric", "internal/testkit/testjob", "mpi/mpitest"}},
	{"programs", []string{"cmd", "examples", "bench", "internal/launcher"}},
	{"languages", []string{"shmem", "mpi"}},
	{"core and services", []string{"internal/core", "internal/debug", "coll", "osc"}},
	{"messaging", []string{"pml", "internal/ucx", "internal/revoke"}},
	{"transport", []string{"btl", "mtl", "internal/tcp"}},
	{"start-up", []string{"internal/jobenv", "internal/bootstrap"}},
	{"base", []string{"mca", "job", "datatype", "op", "mem", "internal/params", "internal/sys", "internal/text", "internal/version",
		"internal/testkit"}},
}

var frameworks = []string{"coll", "osc", "pml", "btl", "mtl"}

// layerOf returns an index into layers, or -1.
func layerOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		for i, layer := range layers {
			if slices.Contains(layer.folders, pkg) {
				return i
			}
		}
	}
	return -1
}

// componentOf returns the component that a package is or belongs to, or "".
func componentOf(pkg string) string {
	parts := strings.Split(pkg, "/")
	if len(parts) < 2 || !slices.Contains(frameworks, parts[0]) || parts[1] == "internal" || parts[1] == parts[0]+"test" {
		return ""
	}
	return parts[0] + "/" + parts[1]
}

type source struct {
	name, pkg string
	imports   []string
	exports   []string
}

// sources reads every file that is not a test, for whatever platform.
func sources(t *testing.T) (files []source) {
	require.NoError(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
			return err
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			return err
		}
		file := source{name: strings.TrimPrefix(filepath.ToSlash(name), root+"/")}
		file.pkg = path.Dir(file.name)
		for _, spec := range syntax.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			file.imports = append(file.imports, imported)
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
		for _, imported := range file.imports {
			pkg, ours := strings.CutPrefix(imported, module)
			if to := layerOf(pkg); ours && to >= 0 && to < from {
				t.Errorf("%s (%s) imports %s (%s)", file.name, layers[from].name, pkg, layers[to].name)
			}
		}
	}
}

func TestComponentsKeepToThemselves(t *testing.T) {
	for _, file := range sources(t) {
		component := componentOf(file.pkg)
		if component == file.pkg && len(file.exports) > 0 {
			t.Errorf("%s exports %v", file.name, file.exports)
		}
		for _, imported := range file.imports {
			if other := componentOf(strings.TrimPrefix(imported, module)); other != "" && other != component && file.name != "mpi/components.go" {
				t.Errorf("%s imports the component %s", file.name, other)
			}
		}
	}
}
