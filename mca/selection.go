package mca

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

// A selection is the value of a framework's list. With no names it allows every component.
type selection struct {
	names   []string
	exclude bool
}

func parseSelection(text string) (selection, error) {
	var s selection
	for i, word := range splitList(strings.ToLower(text)) {
		name := strings.TrimSpace(strings.TrimLeft(word, "^"))
		if name != word && i == 0 {
			s.exclude = true
		} else if name != word && !s.exclude {
			return s, errors.New("a list either names the components to use (a,b) or those to leave out (^a,b), not both")
		}
		for name := range strings.FieldsSeq(name) {
			if !slices.Contains(s.names, name) {
				s.names = append(s.names, name)
			}
		}
		if len(s.names) > maxListed {
			return s, fmt.Errorf("names more than %d components", maxListed)
		}
	}
	return s, nil
}

const maxListed = 1000

func (s selection) String() string {
	if s.exclude {
		return "^" + joinList(s.names)
	}
	return joinList(s.names)
}

// The methods below need the registry's lock.

// resolve returns the component that a name in a list stands for, or nil. A substitute serves those
// who ask for one of Open MPI's components, and is not lost to those who exclude it.
func (f *framework) resolve(name string, exclude bool) *component {
	c, other := f.find(name), substitute(f.name, name)
	switch {
	case other == "" || c != nil && c.name == name:
		return c
	case exclude:
		return nil
	}
	return cmp.Or(c, f.find(other))
}

func (f *framework) lists(s selection, c *component) bool {
	return slices.ContainsFunc(s.names, func(name string) bool { return f.resolve(name, s.exclude) == c })
}

// checkSelection refuses to include a name that neither this program nor Open MPI knows. A launcher
// that links a framework without its components cannot tell.
func (f *framework) checkSelection(s selection) error {
	if s.exclude || len(f.components) == 0 {
		return nil
	}
	for _, name := range s.names {
		if f.find(name) == nil && !knownComponent(f.name, name) {
			return fmt.Errorf("no %s component is named %q; %s%s", f.name, name, f.inventory(), spelling.Hint(name, f.allNames()))
		}
	}
	return nil
}

func (f *framework) allNames() []string {
	names := componentNames(f.components)
	for _, c := range f.components {
		names = append(names, c.aliases...)
	}
	return names
}

func (f *framework) inventory() string {
	return "this program has " + cmp.Or(strings.Join(componentNames(f.components), ", "), "none")
}

// quote shows the user's list and its source in a message.
func (f *framework) quote(p *Params) string {
	return fmt.Sprintf("%s = %s (%s)", f.name, f.list.In(p), f.list.Source(p))
}

// notices tells of the names in the user's list that have no effect.
func (f *framework) notices(p *Params) []string {
	s := f.list.In(p)
	absent := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return f.resolve(name, s.exclude) != nil })
	if !s.exclude {
		// If no name is left, opening the framework fails and says why.
		if len(absent) == 0 || len(absent) == len(s.names) {
			return nil
		}
		return []string{fmt.Sprintf("%s: skipping %s; %s", f.quote(p), strings.Join(absent, ", "), f.inventory())}
	}
	var notices []string
	for _, name := range absent {
		if hint := spelling.Hint(name, f.allNames()); hint != "" && !knownComponent(f.name, name) {
			notices = append(notices, fmt.Sprintf("%s: there is no %s to leave out%s", f.quote(p), name, hint))
		}
	}
	return notices
}

// choose returns the components to try, best first, and the reasons for passing over the others.
func (f *framework) choose(p *Params) (chosen []*component, passedOver []string) {
	s := f.list.In(p)
	include := !s.exclude && len(s.names) > 0
	if include && !slices.ContainsFunc(f.components, func(c *component) bool { return f.lists(s, c) }) {
		return nil, []string{f.quote(p) + " names no component that is here; " + f.inventory()}
	}
	var leftOut []string
	for _, c := range f.components {
		switch listed := f.lists(s, c); {
		case c.always, include && listed:
			chosen = append(chosen, c)
		case include || listed:
			leftOut = append(leftOut, c.name)
		case c.onlyByName:
			passedOver = append(passedOver, fmt.Sprintf("%s: used only on request (--mca %s %[1]s)", c.name, f.name))
		default:
			chosen = append(chosen, c)
		}
	}
	if len(leftOut) > 0 {
		passedOver = append(passedOver, strings.Join(leftOut, ", ")+": left out by "+f.quote(p))
	}
	slices.SortStableFunc(chosen, func(a, b *component) int { return cmp.Compare(b.priority.In(p), a.priority.In(p)) })
	return chosen, passedOver
}
