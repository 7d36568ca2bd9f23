package mca

import "slices"

// Lookup finds a registered component by any of its names, for another that wraps or tests it.
func (f *Framework[F]) Lookup(name string) (Component[F], bool) {
	registry.RLock()
	defer registry.RUnlock()
	if c := f.base.find(name); c != nil {
		return c.registered.(Component[F]), true
	}
	return Component[F]{}, false
}

// Requested returns the names that the user's list asks for, and none if it leaves some out instead.
// A registered component appears under its own name, whichever the user wrote. Names that this
// program lacks appear as written.
func (f *Framework[F]) Requested(p *Params) []string { return f.base.requested(p) }

func (f *framework) requested(p *Params) []string {
	s := f.list.In(p)
	if s.exclude {
		return nil
	}
	registry.RLock()
	defer registry.RUnlock()
	var names []string
	for _, name := range s.names {
		if c := f.resolve(name, false); c != nil {
			name = c.name
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// RequestsOtherThan reports whether the user's list asks for a component that this program has, besides
// the named one.
func (f *Framework[F]) RequestsOtherThan(p *Params, name string) bool {
	return slices.ContainsFunc(f.Requested(p), func(other string) bool {
		_, linked := f.Lookup(other)
		return linked && other != name
	})
}
