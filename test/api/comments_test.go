package api_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// publicPackages returns the folders of the packages in the record, which apicheck keeps complete.
func publicPackages(t *testing.T) (folders []string) {
	text, err := os.ReadFile("testdata/exported.txt")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`// import "github.com/starling-mpi/starling/(.*)"`).FindAllSubmatch(text, -1) {
		folders = append(folders, filepath.Join("../..", string(match[1])))
	}
	require.Greater(t, len(folders), 20)
	return folders
}

func TestAllThatIsExportedHasADocComment(t *testing.T) {
	for _, folder := range publicPackages(t) {
		names, err := filepath.Glob(filepath.Join(folder, "*.go"))
		require.NoError(t, err)
		fset, overview := token.NewFileSet(), false
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(fset, name, nil, parser.ParseComments)
			require.NoError(t, err)
			overview = overview || strings.HasPrefix(file.Doc.Text(), "Package "+file.Name.Name+" ")
			for _, name := range undocumented(file) {
				t.Errorf("%s: %s has no doc comment", fset.Position(name.Pos()), name)
			}
		}
		if !overview {
			t.Errorf("%s has no overview", folder)
		}
	}
}

func TestUndocumented(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "", `package p
func A() {}
func (*T[E]) B() {}
func (hidden) Fine() {}
const C, fine = 1, 2
// Fine is enough for a group.
var (Fine1 int; Fine2 int)
type D struct {
	Embedded
	E int
	Fine3 int // fine
}
// Fine4 has one method, which this describes.
type Fine4 interface{ Fine() }
// Fine5 has two.
type Fine5 interface {
	F()
	// Fine is.
	Fine()
}`, parser.ParseComments)
	require.NoError(t, err)
	var names []string
	for _, name := range undocumented(file) {
		names = append(names, name.Name)
	}
	require.Equal(t, []string{"A", "B", "C", "D", "E", "F"}, names)
}

// undocumented returns the exported names that have no comment above or beside them. A group of
// constants or variables may share one, as may an interface and its only method.
func undocumented(file *ast.File) (missing []*ast.Ident) {
	need := func(names []*ast.Ident, comments ...*ast.CommentGroup) {
		for _, comment := range comments {
			if comment.Text() != "" {
				return
			}
		}
		for _, name := range names {
			if name.IsExported() {
				missing = append(missing, name)
			}
		}
	}
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil || receiverType(decl).IsExported() {
				need([]*ast.Ident{decl.Name}, decl.Doc)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.ValueSpec:
					need(spec.Names, decl.Doc, spec.Doc, spec.Comment)
				case *ast.TypeSpec:
					need([]*ast.Ident{spec.Name}, decl.Doc, spec.Doc)
					for _, member := range members(spec) {
						need(member.Names, member.Doc, member.Comment)
					}
				}
			}
		}
	}
	return missing
}

func receiverType(method *ast.FuncDecl) *ast.Ident {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name
		}
	}
	return nil
}

// members returns the fields or methods of an exported type that need comments of their own.
func members(spec *ast.TypeSpec) []*ast.Field {
	if !spec.Name.IsExported() {
		return nil
	}
	switch t := spec.Type.(type) {
	case *ast.StructType:
		return t.Fields.List
	case *ast.InterfaceType:
		if len(t.Methods.List) > 1 {
			return t.Methods.List
		}
	}
	return nil
}
