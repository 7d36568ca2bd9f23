package main

import (
	"fmt"
	"go/types"

	"golang.org/x/exp/apidiff"
)

// constraintChanges reports what apidiff overlooks: a change to the types that a constraint admits.
func constraintChanges(old, current *apidiff.Module) (changes []apidiff.Change) {
	now := constraints(current)
	for name, before := range constraints(old) {
		after, kept := now[name]
		if kept && before.String() != after.String() {
			changes = append(changes, apidiff.Change{
				Message:    fmt.Sprintf("%s: constraint changed from %s to %s", name, before, after),
				Compatible: types.Implements(before, after),
			})
		}
	}
	return changes
}

// constraints returns the interfaces of a module that list types, and the constraints of its type
// parameters, each under a name for messages.
func constraints(m *apidiff.Module) map[string]*types.Interface {
	found := map[string]*types.Interface{}
	for _, pkg := range m.Packages {
		for _, name := range pkg.Scope().Names() {
			t, name := pkg.Scope().Lookup(name).Type(), pkg.Path()+"."+name
			if list, ok := t.Underlying().(*types.Interface); ok && !list.IsMethodSet() {
				found[name] = list
			}
			if generic, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok {
				for param := range generic.TypeParams().TypeParams() {
					found[fmt.Sprintf("%s, type parameter %d", name, param.Index()+1)] = param.Underlying().(*types.Interface)
				}
			}
		}
	}
	return found
}
