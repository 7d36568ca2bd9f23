package tuned

import (
	"slices"
	"strconv"
	"strings"
)

// A numberReader reads Open MPI's rules file, which is a list of whole numbers:
//
//	collectives
//	  id, communicator sizes
//	    ranks, rules
//	      bytes, algorithm, fan-out, segment size and, in version 2, open requests if on that line
//
// After the first error it returns zeros.
type numberReader struct {
	words   []word
	line    int // The last word was read from this line.
	version int
	err     error
}

type word struct {
	text string
	line int
}

const versionPrefix = "rule-file-version-"

func parseNumberRules(lines []string) (ruleSet, error) {
	r := numberReader{version: 1}
	for i, line := range lines {
		for text := range strings.FieldsSeq(uncommented(line)) {
			r.words = append(r.words, word{text, i + 1})
		}
	}
	if version, ok := strings.CutPrefix(r.words[0].text, versionPrefix); ok {
		r.words[0].text = version
		r.version = r.number("the file's version", 1, 2)
	}

	var rules ruleSet
	var seen [collectiveIDs]bool
	for range r.number("the number of collectives", 0, collectiveIDs) {
		id := r.number("a collective's id", 0, collectiveIDs-1)
		if seen[id] {
			r.fail("collective %d comes twice", id)
		}
		seen[id], rules[id] = true, r.collective(id)
	}
	if len(r.words) > 0 {
		r.line = r.words[0].line
		r.fail("%s comes after the last rule; is a count above it too low?", excerpt(r.words[0].text))
	}
	return rules, r.err
}

// An entry is a rule as it is written: it serves from its ranks and bytes up to those of the next.
type entry struct {
	rule
	algorithm int
}

func (r *numberReader) collective(id int) (rules []rule) {
	var set *algorithmSet // It stays nil for a collective without choices, whose rules are read and dropped.
	if i := slices.IndexFunc(algorithmSets, func(set *algorithmSet) bool { return set.id == id }); i >= 0 {
		set = algorithmSets[i]
	}
	var entries []entry
	last, lastBlock := -1, 0 // These are the previous size, and where its entries start.
	for block := range r.number("the number of communicator sizes", 0, maxRules) {
		ranks := r.number("a communicator size", 0, maxQuantity)
		if ranks <= last {
			r.fail("communicator size %d follows %d, but sizes must ascend", ranks, last)
		}
		for i := range entries[lastBlock:] {
			entries[lastBlock+i].ranks.end = ranks
		}
		last, lastBlock = ranks, len(entries)
		for _, e := range r.block(set) {
			if block > 0 { // The first block also serves smaller sizes.
				e.ranks.lo = ranks
			}
			entries = append(entries, e)
		}
		if len(entries) > maxRules {
			r.fail("collective %d has more than %d rules", id, maxRules)
		}
	}
	if set == nil || r.err != nil {
		return nil
	}
	for _, e := range entries {
		rules = set.add(rules, e.rule, e.algorithm)
	}
	return rules
}

// block reads the rules for one communicator size.
func (r *numberReader) block(set *algorithmSet) (entries []entry) {
	for i := range r.number("the number of message rules", 0, maxRules) {
		bytes := r.number("a message size", 0, maxQuantity)
		switch {
		case i == 0 && bytes != 0:
			r.fail("the first rule for a communicator size must start at 0 bytes, not %d", bytes)
		case i > 0 && bytes <= entries[i-1].bytes.lo:
			r.fail("message size %d follows %d, but sizes must ascend", bytes, entries[i-1].bytes.lo)
		case i > 0:
			entries[i-1].bytes.end = bytes
		}
		e := entry{rule{bytes: atLeast(bytes)}, r.number("an algorithm's number", 0, maxQuantity)}
		if set != nil && e.algorithm > len(set.names) {
			r.fail("%s has no algorithm %d; it has %s", set.name, e.algorithm, set.describeChoices())
		}
		e.fanout = r.number("a fan-out", 0, maxFanout)
		e.segment = r.number("a segment size", 0, maxSegment)
		if r.version == 2 && len(r.words) > 0 && r.words[0].line == r.line {
			e.requests = r.number("a limit on open requests", 0, maxFanout)
		}
		if r.err != nil {
			return nil
		}
		entries = append(entries, e)
	}
	return entries
}

// number reads the next word, which is described by what.
func (r *numberReader) number(what string, lo, hi int) int {
	if len(r.words) == 0 {
		r.fail("the file ends where %s should follow", what)
	}
	if r.err != nil {
		return 0
	}
	w := r.words[0]
	r.words, r.line = r.words[1:], w.line
	n, err := strconv.Atoi(w.text)
	switch {
	case err == nil && lo <= n && n <= hi:
		return n
	case hi == maxQuantity:
		r.fail("%s must be a whole number from %d, not %s", what, lo, excerpt(w.text))
	default:
		r.fail("%s must be a whole number from %d to %d, not %s", what, lo, hi, excerpt(w.text))
	}
	return 0
}

func (r *numberReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = errorAt(r.line, format, args...)
	}
}
