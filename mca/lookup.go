package mca

import "slices"

// Tried returns the names of the components that the parameters allow, in the order of opening.
func (f *Framework[F]) Tried(p *Params) []string {
	registry.RLock()
	defer registry.RUnlock()
	chosen, _ := f.base.choose(p)
	return componentNames(chosen)
}

// Lookup finds a registered component by any of its names, for another that wraps or tests it.
func (f *Framework[F]) Lookup(name string) (Component[F], bool) {
	registry.RLock()
	defer registry.RUnlock()
	if c := f.base.find(name); c != nil {
		return c.registered.(Component[F]), true
	}
	return Component[F]{}, false
}

// Included returns the components that the user's list asks for, by their own names.
func (f *Framework[F]) Included(p *Params) (names []string) {
	registry.RLock()
	defer registry.RUnlock()
	if s := f.base.list.In(p); !s.exclude {
		for _, c := range f.base.components {
			if f.base.lists(s, c) {
				names = append(names, c.name)
			}
		}
	}
	return names
}

// Requested returns the names that the user's list asks for, whether or not this program has them.
func (f *Framework[F]) Requested(p *Params) []string {
	if s := f.base.list.In(p); !s.exclude {
		return slices.Clone(s.names)
	}
	return nil
}
