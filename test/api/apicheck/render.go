package main

import (
	"fmt"
	"go/constant"
	"go/types"
	"maps"
	"slices"
	"strings"
)

const header = `// What Starling's public packages export. Written by ".ci/api record"; do not edit.
// A field named _ stands for unexported fields, and a method named sealed for unexported methods.
`

// render returns the record of some packages.
func render(packages []*types.Package) string {
	sections := []string{header}
	for _, pkg := range packages {
		p := printer{pkg: pkg, imports: map[string]bool{}}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				p.object(object)
			}
		}
		var source strings.Builder
		fmt.Fprintf(&source, "package %s // import %q\n\n", pkg.Name(), pkg.Path())
		for _, imported := range slices.Sorted(maps.Keys(p.imports)) {
			fmt.Fprintf(&source, "import %q\n", imported)
		}
		fmt.Fprintf(&source, "\n%s", p.text.String())
		sections = append(sections, strings.TrimSpace(strings.ReplaceAll(source.String(), "\n\n\n", "\n\n"))+"\n")
	}
	return strings.Join(sections, "\n")
}

// A printer writes the declarations of one package.
type printer struct {
	pkg     *types.Package
	imports map[string]bool
	text    strings.Builder
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

func (p *printer) name(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == p.pkg {
			return ""
		}
		p.imports[other.Path()] = true
		return other.Name()
	})
}

func (p *printer) signature(f types.Object) string {
	return f.Name() + strings.TrimPrefix(p.name(f.Type()), "func")
}

// forStarling reports whether a function takes or gives an internal type. Such a function joins two
// of Starling's packages, is of no use to programs, and is not promised.
func forStarling(f types.Object) (internal bool) {
	types.TypeString(f.Type(), func(pkg *types.Package) string {
		internal = internal || isInternal(pkg.Path())
		return ""
	})
	return internal
}

func (p *printer) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		p.constant(object)
	case *types.Var:
		p.line("var %s %s", object.Name(), p.name(object.Type()))
	case *types.Func:
		if !forStarling(object) {
			p.line("func %s", p.signature(object))
		}
	case *types.TypeName:
		if alias, ok := object.Type().(*types.Alias); ok {
			p.line("type %s = %s", p.name(alias), p.name(alias.Rhs()))
		} else {
			p.named(object.Type().(*types.Named))
		}
	}
}

func (p *printer) constant(c *types.Const) {
	value := c.Val().ExactString()
	if c.Val().Kind() == constant.Float { // a fraction or a whole number, which must not read as integers
		value = "1.0 * " + value
	}
	if basic, ok := c.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
		p.line("const %s = %s", c.Name(), value)
	} else {
		p.line("const %s %s = %s", c.Name(), p.name(c.Type()), value)
	}
}

func (p *printer) named(t *types.Named) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		p.line("type %s struct {", p.name(t))
		if hidden := p.fields(underlying); hidden && types.Comparable(underlying) {
			p.line("\t_ struct{}")
		} else if hidden {
			p.line("\t_ func()")
		}
		p.line("}")
	case *types.Interface:
		p.iface(t, underlying)
		return
	default:
		p.line("type %s %s", p.name(t), p.name(underlying))
	}
	p.methods(t)
}

// fields writes the exported fields, and reports whether there are others.
func (p *printer) fields(s *types.Struct) (hidden bool) {
	for field := range s.Fields() {
		switch inner, isStruct := field.Type().Underlying().(*types.Struct); {
		case field.Exported() && field.Embedded():
			p.line("\t%s", p.name(field.Type()))
		case field.Exported():
			p.line("\t%s %s", field.Name(), p.name(field.Type()))
		case field.Embedded() && isStruct:
			p.fields(inner)
		}
		hidden = hidden || !field.Exported()
	}
	return hidden
}

func (p *printer) iface(t *types.Named, underlying *types.Interface) {
	if !underlying.IsMethodSet() {
		p.line("type %s %s", p.name(t), p.name(underlying))
		return
	}
	p.line("type %s interface {", p.name(t))
	sealed := false
	for method := range underlying.Methods() {
		if method.Exported() {
			p.line("\t%s", p.signature(method))
		} else {
			sealed = true
		}
	}
	if sealed {
		p.line("\tsealed()")
	}
	p.line("}")
}

// methods writes t's own methods, and those that an unexported field lends it.
func (p *printer) methods(t *types.Named) {
	ofValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		method, path := selection.Obj().(*types.Func), selection.Index()
		if !method.Exported() || forStarling(method) || len(path) > 1 && t.Underlying().(*types.Struct).Field(path[0]).Exported() {
			continue
		}
		receiver := t.Obj().Name()
		var params []string
		for param := range method.Signature().RecvTypeParams().TypeParams() {
			params = append(params, param.Obj().Name())
		}
		if len(params) > 0 {
			receiver += "[" + strings.Join(params, ", ") + "]"
		}
		if ofValue.Lookup(nil, method.Name()) == nil {
			receiver = "*" + receiver
		}
		p.line("func (%s) %s", receiver, p.signature(method))
	}
}
