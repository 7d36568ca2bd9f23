package mca

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Param is the declaration of a parameter whose values have type T.
type Param[T any] struct{ decl declaration }

// A Choice is one value of an [Enum].
type Choice struct {
	Number int    // A user may write it instead of the name.
	Name   string // It is the value of the parameter.
}

// Int declares a whole number, written in decimal or as 0x hex, with an optional k, m, g or t for
// powers of 1024.
func Int(name string, def int, help string) *Param[int] {
	return newParam(name, def, help, "int", parseInt, strconv.Itoa).ordered(cmp.Compare)
}

// Size declares a number of bytes, written like an [Int] and never negative.
func Size(name string, def int, help string) *Param[int] {
	return newParam(name, def, help, "size", parseSize, strconv.Itoa).ordered(cmp.Compare)
}

// Float declares a finite number.
func Float(name string, def float64, help string) *Param[float64] {
	return newParam(name, def, help, "float", parseFloat, formatFloat).ordered(cmp.Compare)
}

// Duration declares a length of time, written as seconds ("1.5") or with units ("1500ms").
func Duration(name string, def time.Duration, help string) *Param[time.Duration] {
	return newParam(name, def, help, "duration", parseDuration, time.Duration.String).ordered(cmp.Compare)
}

// Bool declares a switch, written as true, yes, on or enabled, their opposites, or a number.
func Bool(name string, def bool, help string) *Param[bool] {
	return newParam(name, def, help, "bool", parseBool, strconv.FormatBool)
}

// String declares text, which is taken as it is.
func String(name, def, help string) *Param[string] {
	return newParam(name, def, help, "string", func(s string) (string, error) { return s, nil }, verbatim)
}

// List declares words separated by commas. Spaces around a word, and empty words, are dropped.
// Callers share the slice that [Param.In] returns and must not change it.
func List(name string, def []string, help string) *Param[[]string] {
	parse := func(s string) ([]string, error) { return splitList(s), nil }
	return newParam(name, slices.Clip(def), help, "list", parse, joinList)
}

// Enum declares one of a few choices, written as its number or its name. The value is the name.
func Enum(name, def, help string, choices ...Choice) *Param[string] {
	if !slices.ContainsFunc(choices, func(c Choice) bool { return c.Name == def }) {
		panic(fmt.Sprintf("mca: the default of %s, %q, is not among its choices", name, def))
	}
	choices = slices.Clone(choices)
	p := newParam(name, def, help, "enum", func(s string) (string, error) { return parseEnum(s, choices) }, verbatim)
	p.decl.choices, p.decl.accepts = choices, func() string { return describeChoices(choices) }
	return p
}

// defaultLevel is "tuner/basic" on Open MPI's scale.
const defaultLevel = 4

func newParam[T any](name string, def T, help, kind string, parse func(string) (T, error), format func(T) string) *Param[T] {
	p := &Param[T]{declaration{
		name: name, help: help, kind: kind, level: defaultLevel,
		preset:    value{typed: def, text: format(def), source: "default"},
		parseText: func(text string) (any, error) { return parse(text) },
		format:    func(v any) string { return format(v.(T)) },
	}}
	declare(&p.decl)
	return p
}

func (p *Param[T]) ordered(compare func(a, b T) int) *Param[T] {
	p.decl.compare = func(a, b any) int { return compare(a.(T), b.(T)) }
	return p
}

// Range limits what a user may set a number to, both ends included. It returns p.
func (p *Param[T]) Range(lo, hi T) *Param[T] {
	p.decl.limit(lo, hi)
	return p
}

// Check adds a test for any value that a user sets. [Load] puts the name, the value and the source
// in front of its error. check must not call this package. Check returns p.
func (p *Param[T]) Check(check func(T) error) *Param[T] {
	p.decl.checks = append(p.decl.checks, func(v any) error { return check(v.(T)) })
	return p
}

// Alias gives the parameter further names. It returns p.
func (p *Param[T]) Alias(names ...string) *Param[T] {
	p.decl.alias(names)
	return p
}

// Level says whom the parameter is for: 1 to 3 users, 4 to 6 tuners, 7 to 9 developers. Without it
// the level is 4. It returns p.
func (p *Param[T]) Level(n int) *Param[T] {
	p.decl.setLevel(n)
	return p
}

// Agreed marks a parameter that must have the same value on all ranks; see [Params.Agreed].
// It returns p.
func (p *Param[T]) Agreed() *Param[T] {
	p.decl.agreed = true
	return p
}

// Name returns the name that the parameter was declared with.
func (p *Param[T]) Name() string { return p.decl.name }

// In returns the parameter's value in params. It takes no lock and allocates nothing.
func (p *Param[T]) In(params *Params) T { return params.value(&p.decl).typed.(T) }

// IsSet reports whether any source gives the parameter a value, even one equal to its default.
func (p *Param[T]) IsSet(params *Params) bool { return params.value(&p.decl).origin != fromDefault }

// Source says where the value came from, for messages: "default", "command line",
// "environment variable OMPI_MCA_btl", "mpi.WithParam", or a file's path.
func (p *Param[T]) Source(params *Params) string { return params.value(&p.decl).source }

func verbatim(s string) string { return s }

func joinList(words []string) string { return strings.Join(words, ",") }
