package tuned

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

var ruleKeys = []string{"algorithm", "min_ranks", "max_ranks", "min_bytes", "max_bytes", "segment_size", "fanout", "max_requests"}

// parseTOMLRules reads an array of tables for each collective:
//
//	[[allreduce]]
//	max_bytes = "32k"
//	algorithm = "recursive_doubling"
func parseTOMLRules(lines []string) (rules ruleSet, err error) {
	if err := checkNesting(lines); err != nil {
		return rules, err
	}
	var file map[string]any
	if _, err := toml.Decode(strings.Join(lines, "\n"), &file); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			return rules, errorAt(syntax.Position.Line, "%s", syntax.Message)
		}
		return rules, err
	}
	for _, name := range slices.Sorted(maps.Keys(file)) {
		set, tables, err := collectiveTables(name, file[name])
		if err != nil {
			return rules, errorAt(locate(lines, name, 0, ""), "%v", err)
		}
		for i, table := range tables {
			e, key, err := parseEntry(set, table)
			if err != nil {
				return rules, errorAt(locate(lines, name, i, key), "%s rule %d: %v", name, i+1, err)
			}
			rules[set.id] = set.add(rules[set.id], e.rule, e.algorithm)
		}
	}
	return rules, nil
}

// checkNesting bounds how deeply a file could nest, since the TOML parser's time grows with the square
// of that and its stack has no limit. Rules need no dots and no braces.
func checkNesting(lines []string) error {
	const maxKeys, maxBrackets = 1000, 10 * maxRules
	keys, brackets := 0, 0
	for i, line := range lines {
		if code, comment, _ := strings.Cut(line, "#"); !strings.ContainsAny(comment, `"'`) { // Otherwise the # may be in a string.
			line = code
		}
		keys += strings.Count(line, ".") + strings.Count(line, "{")
		brackets += strings.Count(line, "[")
		if keys > maxKeys || brackets > maxBrackets {
			return errorAt(i+1, "the file passes the limit of %d dots and braces, or of %d brackets", maxKeys, maxBrackets)
		}
	}
	return nil
}

func collectiveTables(name string, value any) (*algorithmSet, []map[string]any, error) {
	var names []string
	for _, set := range algorithmSets {
		names = append(names, set.name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nil, nil, unknown("a collective with a choice of algorithms", name, names)
	}
	tables, ok := value.([]map[string]any)
	if inline, isList := value.([]any); isList {
		for _, item := range inline {
			if table, isTable := item.(map[string]any); isTable {
				tables = append(tables, table)
			}
		}
		ok = len(tables) == len(inline)
	}
	switch {
	case !ok:
		return nil, nil, fmt.Errorf("%s must be a list of rules, each under the heading [[%[1]s]]", name)
	case len(tables) > maxRules:
		return nil, nil, fmt.Errorf("%s has %d rules, and the limit is %d", name, len(tables), maxRules)
	}
	return algorithmSets[i], tables, nil
}

// parseEntry reads one rule. With an error it returns the key at fault, if there is one.
func parseEntry(set *algorithmSet, table map[string]any) (e entry, key string, err error) {
	maxRanks, maxBytes := maxQuantity, maxQuantity
	fields := map[string]struct {
		value *int
		limit int
	}{
		"min_ranks": {&e.ranks.lo, maxQuantity}, "max_ranks": {&maxRanks, maxQuantity},
		"min_bytes": {&e.bytes.lo, maxQuantity}, "max_bytes": {&maxBytes, maxQuantity},
		"segment_size": {&e.segment, maxSegment}, "fanout": {&e.fanout, maxFanout}, "max_requests": {&e.requests, maxFanout},
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if field, ok := fields[key]; ok {
			*field.value, err = parseQuantity(key, table[key], field.limit)
		} else if key == "algorithm" {
			e.algorithm, err = parseAlgorithm(set, table[key])
		} else {
			err = unknown("a key of a rule", key, ruleKeys)
		}
		if err != nil {
			return e, key, err
		}
	}
	switch {
	case table["algorithm"] == nil:
		return e, "", errors.New("it names no algorithm")
	case maxRanks < e.ranks.lo:
		return e, "max_ranks", fmt.Errorf("max_ranks %d is below min_ranks %d", maxRanks, e.ranks.lo)
	case maxBytes < e.bytes.lo:
		return e, "max_bytes", fmt.Errorf("max_bytes %d is below min_bytes %d", maxBytes, e.bytes.lo)
	}
	e.ranks.end, e.bytes.end = maxRanks+1, maxBytes+1
	return e, "", nil
}

// parseQuantity takes a whole number, or a string such as "64k".
func parseQuantity(key string, value any, limit int) (int, error) {
	text := fmt.Sprint(value)
	digits, shift := text, 0
	for i, prefix := range []string{"k", "m", "g", "t"} {
		for _, suffix := range []string{"", "b", "ib"} {
			if number, ok := strings.CutSuffix(text, prefix+suffix); ok {
				digits, shift = number, 10*(i+1)
			}
		}
	}
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 0 || n > limit>>shift {
		return 0, fmt.Errorf(`%s must be a whole number from 0 to %d, or one like "64k", not %s`, key, limit, excerpt(text))
	}
	return n << shift, nil
}

// parseAlgorithm takes a name or a number, and returns the number.
func parseAlgorithm(set *algorithmSet, value any) (int, error) {
	text := strings.ReplaceAll(strings.TrimSpace(fmt.Sprint(value)), "-", "_")
	for number, name := range set.choices() {
		if number > 0 && (text == strings.ReplaceAll(name, "-", "_") || text == strconv.Itoa(number)) {
			return number, nil
		}
	}
	return 0, unknown("an algorithm of "+set.name, fmt.Sprint(value), set.choices()[1:])
}

func unknown(what, word string, known []string) error {
	if nearest, ok := spelling.Nearest(word, known); ok {
		return fmt.Errorf("%s is not %s; did you mean %s?", excerpt(word), what, nearest)
	}
	return fmt.Errorf("%s is not %s; there are %s", excerpt(word), what, strings.Join(known, ", "))
}

// locate finds the line of a key in a collective's rule, which the TOML parser does not tell. Failing
// that it returns the line of the rule's heading, or of the collective's first mention.
func locate(lines []string, collective string, rule int, key string) int {
	found, headings := 0, 0
	for i, line := range lines {
		line = uncommented(line)
		name, _, _ := strings.Cut(line, "=")
		name = strings.Trim(name, "[]\"' \t")
		heading := strings.HasPrefix(line, "[")
		switch {
		case headings > rule && heading:
			return found
		case headings > rule && name == key && key != "":
			return i + 1
		case heading && name == collective:
			found, headings = i+1, headings+1
		case found == 0 && (name == collective || strings.HasPrefix(name, collective+".")):
			found = i + 1
		}
	}
	return max(found, 1)
}
