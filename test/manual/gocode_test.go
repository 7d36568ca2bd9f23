package manual

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// standardPackages are those of Go's library that a page may use without importing them.
var standardPackages = []string{"context", "errors", "fmt", "os", "os/signal", "runtime/pprof", "slices", "sync", "sync/atomic", "syscall", "testing", "time"}

// loadPackages returns those and Starling's public packages, from the compiler's export data.
var loadPackages = sync.OnceValues(func() (map[string]*types.Package, error) {
	files, err := readTree()
	if err != nil {
		return nil, err
	}
	paths := slices.Clone(standardPackages)
	notPublic := regexp.MustCompile(`^(bench|cmd|examples|test)/|(^|/)internal/|_test\.go$`)
	for name := range files {
		if pkg := module + "/" + path.Dir(name); hasType(name, ".go") && !notPublic.MatchString(name) && !slices.Contains(paths, pkg) {
			paths = append(paths, pkg)
		}
	}
	var complaints strings.Builder
	list := exec.Command("go", append([]string{"list", "-e", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
	list.Stderr = &complaints
	listing, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &complaints)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[pkg] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(exports[pkg]) })
	packages := map[string]*types.Package{}
	for _, pkg := range paths {
		if exports[pkg] == "" { // The package is not for this platform.
			continue
		}
		if packages[pkg], err = from.Import(pkg); err != nil {
			return nil, err
		}
	}
	return packages, nil
})

// exporting returns the packages that export anything, by their names.
func exporting(t *testing.T) map[string]*types.Package {
	packages, err := loadPackages()
	require.NoError(t, err)
	byName := map[string]*types.Package{}
	for _, pkg := range packages {
		if slices.ContainsFunc(pkg.Scope().Names(), token.IsExported) {
			byName[pkg.Name()] = pkg
		}
	}
	return byName
}

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
	omission      = regexp.MustCompile(`(?m)^\s*\.\.\.$`)
)

// typeCheck takes declarations or statements. Unused names do not count against them.
func typeCheck(t *testing.T, b block) error {
	fset := token.NewFileSet()
	scope, err := parser.ParseFile(fset, "testdata/scope.go", nil, 0)
	require.NoError(t, err)
	text := fmt.Sprintf("\n//line /%s:%d\n%s", b.page, b.line+1, omission.ReplaceAllString(b.text, ""))
	fragment, err := parser.ParseFile(fset, "", "package fragment"+text, 0)
	if err != nil {
		fragment, err = parser.ParseFile(fset, "", "package fragment; func _() error {"+text+"return nil }", 0)
	}
	if err != nil {
		return err
	}
	pkg := types.NewPackage("fragment", "fragment")
	for name, imported := range exporting(t) {
		pkg.Scope().Insert(types.NewPkgName(token.NoPos, pkg, name, imported))
	}
	var found []error
	config := types.Config{Error: func(err error) {
		if !strings.Contains(err.Error(), "declared and not used") {
			found = append(found, err)
		}
	}}
	_ = types.NewChecker(&config, fset, pkg, nil).Files([]*ast.File{scope, fragment}) // Error has seen them all.
	return errors.Join(found...)
}

func isExcerpt(t *testing.T, b block) bool {
	return !slices.ContainsFunc(strings.Split(b.text, "\n\n"), func(paragraph string) bool { return !inSource(t, "examples/", paragraph) })
}

func TestFragmentsCompile(t *testing.T) {
	t.Parallel()
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language == "go" && !packageClause.MatchString(b.text) && !isExcerpt(t, b) {
				assert.NoError(t, typeCheck(t, b), "%s is no excerpt of an example, and does not compile", b)
			}
		}
	}
}

func TestWrongFragmentsAreFound(t *testing.T) {
	t.Parallel()
	for text, complaint := range map[string]string{
		"err := world.Send(buf, 1, 0)\n":           "p.md:4: cannot use buf",
		"func f() { mpi.Bsend() }\n":               "undefined: mpi.Bsend",
		"...\nerr := world.Recv(halos[0], 1, 0)\n": "assignment mismatch",
		"if {\n": "missing condition",
	} {
		b := block{"p.md", 3, "go", text}
		assert.ErrorContains(t, typeCheck(t, b), complaint)
		assert.False(t, isExcerpt(t, b))
	}
}
