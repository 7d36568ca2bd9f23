package mca

import "slices"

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
