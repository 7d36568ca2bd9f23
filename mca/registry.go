package mca

import (
	"fmt"
	"strings"
	"sync"
)

// registry holds what the linked packages have declared.
var registry struct {
	sync.RWMutex
	params     []*declaration
	byName     map[string]*declaration // Aliases are keys too.
	frameworks []*framework
}

// A declaration is a Param without its type. It does the work, as a framework does for a Framework.
type declaration struct {
	index   int // It indexes registry.params and Params.values.
	name    string
	aliases []string
	help    string
	kind    string        // It names the type for users.
	accepts func() string // It describes the range or the named values, if those are limited.
	choices []Choice
	level   int
	agreed  bool
	preset  value

	parseText func(text string) (any, error)
	format    func(any) string
	compare   func(a, b any) int // It is nil unless the values are numbers.
	checks    []func(any) error
}

// A value is what one parameter comes to in one Params.
type value struct {
	typed  any
	text   string // It is the same for all spellings of the value.
	source string
	origin origin
}

func declare(d *declaration) {
	registry.Lock()
	defer registry.Unlock()
	claimName(d.name, d)
	d.index = len(registry.params)
	registry.params = append(registry.params, d)
}

func (d *declaration) parse(text string) (value, error) {
	v, err := d.parseText(text)
	for i := 0; err == nil && i < len(d.checks); i++ {
		err = d.checks[i](v)
	}
	return value{typed: v, text: d.format(v)}, err
}

func (d *declaration) limit(lo, hi any) {
	if d.compare == nil {
		panic(fmt.Sprintf("mca: %s is a %s and cannot have a range", d.name, d.kind))
	}
	d.accepts = func() string { return d.format(lo) + " to " + d.format(hi) }
	d.checks = append(d.checks, func(v any) error {
		if d.compare(v, lo) < 0 || d.compare(v, hi) > 0 {
			return fmt.Errorf("must be from %s", d.accepts())
		}
		return nil
	})
}

func (d *declaration) setLevel(n int) {
	if n < 1 || n > 9 {
		panic(fmt.Sprintf("mca: the level of %s is %d, not 1 to 9", d.name, n))
	}
	d.level = n
}

func (d *declaration) alias(names []string) {
	registry.Lock()
	defer registry.Unlock()
	for _, name := range names {
		claimName(name, d)
	}
	d.aliases = append(d.aliases, names...)
}

// claimName needs the registry's lock.
func claimName(name string, d *declaration) {
	if name == "" || name != strings.ToLower(name) || strings.ContainsAny(name, "= \t\n") {
		panic(fmt.Sprintf("mca: %q cannot name a parameter: use lower-case words joined by underscores", name))
	}
	if registry.byName[name] != nil {
		panic(fmt.Sprintf("mca: parameter %s is declared twice", name))
	}
	if registry.byName == nil {
		registry.byName = make(map[string]*declaration, 200) // A program links about this many.
	}
	registry.byName[name] = d
}

// lookUp finds a parameter by any of its names, or returns nil. It needs the registry's lock.
func lookUp(name string) *declaration {
	if d := registry.byName[name]; d != nil {
		return d
	}
	for _, f := range registry.frameworks {
		for _, c := range f.components {
			for _, prefix := range f.aliasPrefixes(c) {
				if rest, ok := strings.CutPrefix(name, prefix); ok {
					if d := registry.byName[f.prefix(c.name)+rest]; d != nil {
						return d
					}
				}
			}
		}
	}
	return nil
}

// names returns every name that lookUp takes for d, its own first. It needs the registry's lock.
func (d *declaration) names() []string {
	names := append([]string{d.name}, d.aliases...)
	if f, c := owner(d.name); c != nil {
		for _, prefix := range f.aliasPrefixes(c) {
			names = append(names, prefix+strings.TrimPrefix(d.name, f.prefix(c.name)))
		}
	}
	return names
}

// owner returns the linked framework and component that a parameter's name starts with. Either may
// be nil. It needs the registry's lock.
func owner(name string) (*framework, *component) {
	for _, f := range registry.frameworks {
		for _, c := range f.components {
			if strings.HasPrefix(name, f.prefix(c.name)) {
				return f, c
			}
		}
		if name == f.name || strings.HasPrefix(name, f.name+"_") {
			return f, nil
		}
	}
	return nil, nil
}
