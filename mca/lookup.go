package mca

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
