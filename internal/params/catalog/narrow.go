package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

// A group is a framework's name and a component's.
type group struct{ framework, component string }

// narrow returns the part of c that q asks for.
func (c Catalog) narrow(q Query) (Catalog, error) {
	var part Catalog
	if q.version {
		part.Version = c.Version
	}
	if q.build {
		part.Build = c.Build
	}
	var err error
	if part.Paths, err = c.namedPaths(q.paths); err != nil {
		return part, err
	}
	var wanted []group
	for _, s := range q.scopes {
		groups, err := c.groupsIn(s)
		if err != nil {
			return part, err
		}
		wanted = append(wanted, groups...)
	}
	for _, f := range c.Frameworks {
		f.Components = slices.DeleteFunc(append([]Component{}, f.Components...), func(m Component) bool {
			return !q.components && !slices.Contains(wanted, group{f.Name, m.Name})
		})
		if q.components || len(f.Components) > 0 {
			part.Frameworks = append(part.Frameworks, f)
		}
	}
	for _, p := range c.Params {
		if p.Level <= cmp.Or(q.level, maxLevel) && slices.Contains(wanted, group{p.Framework, p.Component}) {
			part.Params = append(part.Params, p)
		}
	}
	return part, nil
}

func (c Catalog) namedPaths(names []string) ([]Path, error) {
	var known []string
	var paths []Path
	for _, p := range c.Paths {
		known = append(known, p.Name)
		if slices.Contains(names, p.Name) || slices.Contains(names, all) {
			paths = append(paths, p)
		}
	}
	for _, name := range names {
		if name != all && !slices.Contains(known, name) {
			return nil, notFound("path", name, known)
		}
	}
	return paths, nil
}

func (c Catalog) groupsIn(s scope) ([]group, error) {
	var frameworks, components []string
	var inFramework, groups []group
	for _, p := range c.Params { // Every component has at least its priority.
		frameworks = append(frameworks, p.Framework)
		if s.framework == all || c.frameworkIsCalled(p.Framework, s.framework) {
			inFramework = append(inFramework, group{p.Framework, p.Component})
			components = append(components, p.Component)
		}
	}
	if len(inFramework) == 0 {
		return nil, notFound("framework", s.framework, frameworks)
	}
	for _, name := range s.components {
		before := len(groups)
		for _, g := range slices.Compact(slices.Clone(inFramework)) {
			if name == all || c.componentIsCalled(g, name) {
				groups = append(groups, g)
			}
		}
		if len(groups) == before {
			return nil, notFound(strings.TrimPrefix(s.framework+" component", all+" "), name, components)
		}
	}
	return groups, nil
}

func (c Catalog) frameworkIsCalled(framework, name string) bool {
	return framework == name || slices.ContainsFunc(c.Frameworks, func(f Framework) bool {
		return f.Name == framework && slices.Contains(f.Aliases, name)
	})
}

func (c Catalog) componentIsCalled(g group, name string) bool {
	for _, f := range c.Frameworks {
		for _, m := range f.Components {
			if g == (group{f.Name, m.Name}) && slices.Contains(m.Aliases, name) {
				return true
			}
		}
	}
	return g.component == name
}

func notFound(kind, name string, known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	return fmt.Errorf("no %s is named %q; choose from all, %s%s", kind, name, strings.Join(known, ", "), spelling.Hint(name, known))
}
