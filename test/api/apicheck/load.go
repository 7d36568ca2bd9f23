package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

const module = "github.com/starling-mpi/starling"

func isInternal(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") }

func isPublic(pkg, name string) bool {
	rest, ours := strings.CutPrefix(pkg, module+"/")
	top, _, _ := strings.Cut(rest, "/")
	return ours && name != "main" && !isInternal(pkg) && top != "examples" && top != "test"
}

// loadPublic compiles the public packages of the module in dir. The importer has all that they import.
func loadPublic(dir string) ([]*types.Package, types.Importer, error) {
	listed, err := goList(dir, "{{.ImportPath}} {{.Name}}", "./...")
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(listed, func(pkg, name string) bool { return !isPublic(pkg, name) })
	paths := slices.Sorted(maps.Keys(listed))
	files, err := goList(dir, "{{.ImportPath}} {{.Export}}", append([]string{"-export", "-deps"}, paths...)...)
	if err != nil {
		return nil, nil, err
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(files[pkg]) })
	packages := make([]*types.Package, len(paths))
	for i, pkg := range paths {
		if packages[i], err = compiled.Import(pkg); err != nil {
			return nil, nil, err
		}
	}
	return packages, compiled, nil
}

// goList maps the first word of each line of go list's answer to the rest.
func goList(dir, format string, args ...string) (map[string]string, error) {
	cmd := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	answer := map[string]string{}
	for line := range strings.Lines(string(out)) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		answer[first] = rest
	}
	return answer, nil
}

var packageClause = regexp.MustCompile(`(?m)^package \w+ // import "(.*)"`)

// parse type-checks a record.
func parse(text string, others types.Importer) (*apidiff.Module, error) {
	r := recordImporter{sources: map[string]string{}, checked: map[string]*types.Package{}, others: others}
	for _, at := range slices.Backward(packageClause.FindAllStringSubmatchIndex(text, -1)) {
		r.sources[text[at[2]:at[3]]] = text[at[0]:]
		text = text[:at[0]]
	}
	parsed := &apidiff.Module{Path: module}
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		pkg, err := r.Import(name)
		if err != nil {
			return nil, err
		}
		parsed.Packages = append(parsed.Packages, pkg)
	}
	return parsed, nil
}

// A recordImporter gives the packages of a record, and leaves the rest to another importer.
type recordImporter struct {
	sources map[string]string
	checked map[string]*types.Package
	others  types.Importer
}

func (r recordImporter) Import(name string) (*types.Package, error) {
	source, recorded := r.sources[name]
	if !recorded {
		if isInternal(name) {
			return nil, fmt.Errorf("%s is internal", name)
		}
		return r.others.Import(name)
	}
	if pkg := r.checked[name]; pkg != nil {
		return pkg, nil
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path.Base(name), source, 0)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			f.Body = new(ast.BlockStmt) // a generic function must have one
		}
	}
	config := types.Config{Importer: r, IgnoreFuncBodies: true}
	r.checked[name], err = config.Check(name, fset, []*ast.File{file}, nil)
	return r.checked[name], err
}
