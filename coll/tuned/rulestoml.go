package tuned

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/text/spelling"
)

// A tomlRule is one table in a collective's array:
//
//	[[allreduce]]
//	max_bytes = "32k"
//	algorithm = "recursive_doubling"
type tomlRule struct {
	Algorithm   any      `toml:"algorithm"` // It is a name or a number.
	MinRanks    quantity `toml:"min_ranks"`
	MaxRanks    quantity `toml:"max_ranks"`
	MinBytes    quantity `toml:"min_bytes"`
	MaxBytes    quantity `toml:"max_bytes"`
	SegmentSize quantity `toml:"segment_size"`
	Fanout      quantity `toml:"fanout"`
	MaxRequests quantity `toml:"max_requests"`
}

// ruleKeys are the tags of tomlRule. The decoder would pass over any other key in silence.
var ruleKeys = []string{"algorithm", "min_ranks", "max_ranks", "min_bytes", "max_bytes", "segment_size", "fanout", "max_requests"}

// A quantity is a whole number up to a limit. A file may write it as a string such as "64k".
type quantity struct{ n, limit int }

func (q *quantity) UnmarshalTOML(value any) (err error) {
	text := fmt.Sprint(value)
	if q.n, err = mcatext.ParseInt(text); err != nil || q.n < 0 || q.n > q.limit {
		return fmt.Errorf(`must be a whole number from 0 to %d, or one like "64k", not %s`, q.limit, excerpt(text))
	}
	return nil
}

// parseTOMLRules decodes one rule at a time, so that an error can say which.
func parseTOMLRules(lines []string) (rules ruleSet, err error) {
	var file map[string]toml.Primitive
	meta, err := mcatext.DecodeTOML(strings.Join(lines, "\n"), &file)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return rules, errorAt(syntax.Position.Line, "%s", syntax.Message)
	} else if err != nil {
		return rules, err
	}
	for _, name := range slices.Sorted(maps.Keys(file)) {
		set, tables, err := decodeCollective(&meta, name, file[name])
		if err != nil {
			return rules, errorAt(locate(lines, name, 0, ""), "%v", err)
		}
		for i, table := range tables {
			e, key, err := decodeRule(&meta, set, table)
			if err != nil {
				return rules, errorAt(locate(lines, name, i, key), "%s rule %d: %v", name, i+1, err)
			}
			rules[set.id] = set.add(rules[set.id], e.rule, e.algorithm)
		}
	}
	return rules, nil
}

func decodeCollective(meta *toml.MetaData, name string, array toml.Primitive) (set *algorithmSet, tables []toml.Primitive, err error) {
	var names []string
	for _, set := range algorithmSets {
		names = append(names, set.name)
	}
	switch {
	case !slices.Contains(names, name):
		return nil, nil, unknown("a collective with a choice of algorithms", name, names)
	case meta.PrimitiveDecode(array, &tables) != nil, meta.PrimitiveDecode(array, new([]struct{})) != nil:
		return nil, nil, fmt.Errorf("%s must be a list of rules, each under the heading [[%[1]s]]", name)
	case len(tables) > maxRules:
		return nil, nil, fmt.Errorf("%s has %d rules, and the limit is %d", name, len(tables), maxRules)
	}
	return algorithmSets[slices.Index(names, name)], tables, nil
}

// decodeRule returns the key at fault with an error, if there is one.
func decodeRule(meta *toml.MetaData, set *algorithmSet, table toml.Primitive) (e entry, key string, err error) {
	lowest, highest := quantity{0, maxQuantity}, quantity{maxQuantity, maxQuantity}
	r := tomlRule{
		MinRanks: lowest, MaxRanks: highest, MinBytes: lowest, MaxBytes: highest,
		SegmentSize: quantity{0, maxSegment}, Fanout: quantity{0, maxFanout}, MaxRequests: quantity{0, maxFanout},
	}
	var given map[string]any
	if err := errors.Join(meta.PrimitiveDecode(table, &r), meta.PrimitiveDecode(table, &given)); err != nil {
		bad, _ := errors.AsType[toml.ParseError](err) // Only a quantity can fail.
		key = strings.TrimPrefix(bad.LastKey, set.name+".")
		return e, key, fmt.Errorf("%s %s", key, bad.Message)
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(ruleKeys, key) {
			return e, key, unknown("a key of a rule", key, ruleKeys)
		}
	}
	switch {
	case r.Algorithm == nil:
		return e, "", errors.New("it names no algorithm")
	case r.MaxRanks.n < r.MinRanks.n:
		return e, "max_ranks", fmt.Errorf("max_ranks %d is below min_ranks %d", r.MaxRanks.n, r.MinRanks.n)
	case r.MaxBytes.n < r.MinBytes.n:
		return e, "max_bytes", fmt.Errorf("max_bytes %d is below min_bytes %d", r.MaxBytes.n, r.MinBytes.n)
	}
	e.ranks, e.bytes = interval{r.MinRanks.n, r.MaxRanks.n + 1}, interval{r.MinBytes.n, r.MaxBytes.n + 1}
	e.options = options{segment: r.SegmentSize.n, fanout: r.Fanout.n, requests: r.MaxRequests.n}
	e.algorithm, err = parseAlgorithm(set, r.Algorithm)
	return e, "algorithm", err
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
	return fmt.Errorf("%s is not %s; %s", excerpt(word), what, spelling.Advice(word, known))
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
