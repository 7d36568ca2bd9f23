package mca

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Component describes one implementation of a framework. F is the framework's factory type.
type Component[F any] struct {
	Name       string   // It is one lower-case word.
	Aliases    []string // They serve in lists, and in the names of the component's parameters.
	Priority   int      // It is the default of FRAMEWORK_NAME_priority. The highest is tried first.
	Help       string   // It is one line, which mpiinfo shows.
	OnlyByName bool     // The component is tried only when the user's list names it.
	Always     bool     // The component is tried whatever the user's list says.
	Open       F        // It is the factory.
}

// A Framework is a set of interchangeable components, each with a factory of type F.
type Framework[F any] struct{ base *framework }

// A framework is a Framework without its type. It does the work, since generic code is compiled again in every
// package that uses it. The registry's lock guards its slices.
type framework struct {
	name, help string
	list       *Param[selection]
	verbose    *Param[int]
	components []*component
	agreed     bool
}

type component struct {
	name       string
	aliases    []string
	help       string
	onlyByName bool
	always     bool
	priority   *Param[int]
	registered any // It is the Component[F].
}

// NewFramework declares a framework and two parameters: NAME, the list of its components to use,
// and NAME_base_verbose.
func NewFramework[F any](name, help string) *Framework[F] {
	return &Framework[F]{newFramework(name, help)}
}

func newFramework(name, help string) *framework {
	f := &framework{name: name, help: help}
	f.list = newParam(name, selection{}, "the "+name+" components to use, or after ^ those to leave out; empty allows all",
		"list", parseSelection, selection.String).Check(f.checkSelection).Level(1)
	f.verbose = verbosity(name)
	registry.Lock()
	defer registry.Unlock()
	registry.frameworks = append(registry.frameworks, f)
	return f
}

// Register adds a component and declares its parameter FRAMEWORK_NAME_priority. It panics if one of
// the component's names is taken.
func (f *Framework[F]) Register(c Component[F]) {
	f.base.register(&component{c.Name, c.Aliases, c.Help, c.OnlyByName, c.Always, nil, c}, c.Priority)
}

func (f *framework) register(c *component, priority int) {
	f.mustBeFree(append([]string{c.name}, c.aliases...))
	c.aliases = slices.Clone(c.aliases)
	c.priority = Int(f.prefix(c.name)+"priority", priority,
		"place of "+c.name+" among the "+f.name+" components; the highest is tried first").Level(6)
	registry.Lock()
	defer registry.Unlock()
	f.components = append(f.components, c)
	slices.SortFunc(f.components, func(a, b *component) int { return cmp.Compare(a.name, b.name) })
}

func (f *framework) mustBeFree(names []string) {
	registry.RLock()
	defer registry.RUnlock()
	for _, name := range names {
		if name == "" || name != strings.ToLower(name) || strings.ContainsAny(name, ",^ ") || f.find(name) != nil {
			panic(fmt.Sprintf("mca: %s component name %q is taken, or is not one lower-case word", f.name, name))
		}
	}
}

// Alias gives the framework's list and its verbosity a second name, as spml is for osc. It returns f.
func (f *Framework[F]) Alias(param string) *Framework[F] {
	f.base.list.Alias(param)
	f.base.verbose.Alias(param + "_base_verbose")
	return f
}

// Agreed marks a framework in which all ranks must try the same components in the same order.
// [Params.Agreed] then reports that order under the framework's name. It returns f.
func (f *Framework[F]) Agreed() *Framework[F] {
	registry.Lock()
	defer registry.Unlock()
	f.base.agreed = true
	return f
}

// Verbose reports whether NAME_base_verbose is at least level.
func (f *Framework[F]) Verbose(p *Params, level int) bool { return f.base.verbose.In(p) >= level }

// Logf writes one line to the log if NAME_base_verbose is at least level.
func (f *Framework[F]) Logf(p *Params, level int, format string, args ...any) {
	f.base.logf(p, level, format, args...)
}

func (f *framework) logf(p *Params, level int, format string, args ...any) {
	if f.verbose.In(p) >= level {
		p.logLine(f.name + ": " + strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"))
	}
}

func verbosity(framework string) *Param[int] {
	levels := []Choice{{-1, "none"}, {0, "error"}, {10, "component"}, {20, "warn"}, {40, "info"}, {60, "trace"}, {80, "debug"}, {100, "max"}}
	accepts := func() string { return "a number, or " + describeChoices(levels) }
	parse := func(s string) (int, error) {
		if i := slices.IndexFunc(levels, func(c Choice) bool { return sameWord(bare(s), c.Name) }); i >= 0 {
			return levels[i].Number, nil
		}
		n, err := parseInt(s)
		if err != nil {
			return 0, fmt.Errorf("must be %s", accepts())
		}
		return n, nil
	}
	p := newParam(framework+"_base_verbose", 0,
		"how much "+framework+" logs: from 1 which components it uses, from 10 why not the others", "int", parse, strconv.Itoa)
	p.decl.choices, p.decl.accepts = levels, accepts
	return p.Level(2)
}

func (f *framework) find(name string) *component {
	for _, c := range f.components {
		if c.name == name || slices.Contains(c.aliases, name) {
			return c
		}
	}
	return nil
}

// prefix returns how the names of a component's parameters start.
func (f *framework) prefix(component string) string { return f.name + "_" + component + "_" }

// aliasPrefixes returns the other ways in which they may start.
func (f *framework) aliasPrefixes(c *component) []string {
	var prefixes []string
	for _, alias := range c.aliases {
		if substitute(f.name, alias) == "" {
			prefixes = append(prefixes, f.prefix(alias))
		}
	}
	return prefixes
}

func componentNames(components []*component) []string {
	names := make([]string, len(components))
	for i, c := range components {
		names[i] = c.name
	}
	return names
}
