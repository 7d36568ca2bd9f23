package catalog

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

type form int

const (
	prettyForm form = iota
	parsableForm
	jsonForm
)

const (
	all      = "all"
	maxLevel = 9
)

// A Query says what to show, and in which form.
type Query struct {
	form       form
	level      int // It is 0 if none was given.
	version    bool
	build      bool
	components bool
	paths      []string
	scopes     []scope
}

// A scope is the value of one --param.
type scope struct {
	framework  string
	components []string
}

// OptionName returns the name of an option written with one dash or two, or "" for any other word.
func OptionName(word string) string {
	if !strings.HasPrefix(word, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	return name
}

// ParseQuery reads ompi_info's options.
func ParseQuery(args []string) (Query, error) {
	var q Query
	for len(args) > 0 {
		option, attached, hasValue := strings.Cut(args[0], "=")
		var values []string
		if hasValue {
			values = append(values, attached)
		}
		for args = args[1:]; len(args) > 0 && OptionName(args[0]) == ""; args = args[1:] {
			values = append(values, args[0])
		}
		if err := q.apply(option, values); err != nil {
			return Query{}, err
		}
	}
	if q.level != 0 && len(q.scopes) == 0 {
		q.scopes = []scope{{all, []string{all}}}
	}
	if !q.version && !q.build && len(q.paths) == 0 && len(q.scopes) == 0 {
		q.version, q.build, q.components, q.paths = true, true, true, []string{all}
	}
	return q, nil
}

func (q *Query) apply(option string, values []string) error {
	switch OptionName(option) {
	case "param", "params":
		return q.addScope(option, values)
	case "level", "l":
		level, err := strconv.Atoi(strings.Join(values, " "))
		if err != nil || level < 1 || level > maxLevel {
			return fmt.Errorf("%s needs a number from 1 to %d, not %q", option, maxLevel, strings.Join(values, " "))
		}
		q.level = level
		return nil
	case "path":
		if len(values) == 0 {
			return fmt.Errorf("%s needs a name, such as prefix or all", option)
		}
		q.paths = append(q.paths, values...)
		return nil
	case "all", "a":
		q.version, q.build, q.components, q.paths = true, true, true, []string{all}
		q.scopes = append(q.scopes, scope{all, []string{all}})
	case "version", "V":
		q.version = true
	case "config", "c", "arch":
		q.build = true
	case "parsable", "parseable":
		q.form = parsableForm
	case "json":
		q.form = jsonForm
	case "pretty-print":
		q.form = prettyForm
	case "internal": // No parameter is hidden.
	default:
		return unknownOption(option)
	}
	if len(values) > 0 {
		return fmt.Errorf("%s takes no value, but %q follows it", option, values[0])
	}
	return nil
}

func (q *Query) addScope(option string, values []string) error {
	// Open MPI's prte_info writes the pair as btl:tcp.
	words := strings.FieldsFunc(strings.ToLower(strings.Join(values, " ")), func(r rune) bool { return strings.ContainsRune(" ,:", r) })
	switch len(words) {
	case 0:
		return fmt.Errorf("%s needs a framework and a component, as in --param btl tcp or --param all all", option)
	case 1:
		words = append(words, all)
	}
	q.scopes = append(q.scopes, scope{words[0], words[1:]})
	return nil
}

func unknownOption(option string) error {
	if OptionName(option) == "" {
		return fmt.Errorf("%q is not an option; for a framework's parameters, write --param FRAMEWORK all", option)
	}
	known := []string{"all", "config", "help", "json", "level", "mca", "param", "parsable", "path", "version"}
	if meant, ok := spelling.Nearest(OptionName(option), known); ok && meant != OptionName(option) {
		return fmt.Errorf("unknown option %s; did you mean --%s?", option, meant)
	}
	return fmt.Errorf("unknown option %s; mpiinfo --help lists them", option)
}
