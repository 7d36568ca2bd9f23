package hosts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var errTooMany = fmt.Errorf("it stands for more than %d hosts, which is the limit", MaxHosts)

// Expand returns the names that a node list such as "a[1-2,5],b7,r[1-2]n[01-16]" stands for, in
// order and with duplicates. A range is padded to the width of its lower bound.
func Expand(list string) ([]string, error) {
	var names []string
	for _, item := range splitOutsideBrackets(list) {
		p, err := parsePattern(item, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("node list %.80q: %w", item, err)
		}
		// Names differ only in digits, so the longest stands for all.
		if err := checkWord("host", p.longest()); err != nil {
			return nil, err
		}
		names = p.expand(names, "")
	}
	return names, nil
}

func splitOutsideBrackets(list string) []string {
	var items []string
	start, inside := 0, false
	for i, c := range list {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			items, start = append(items, list[start:i]), i+1
		}
	}
	return append(items, list[start:])
}

// A pattern is a row of pieces. Each is some text and then the ranges of a bracket, which only
// the last piece lacks.
type pattern []piece

type piece struct {
	text   string
	ranges []numberRange
}

type numberRange struct{ lo, hi, width int }

func (r numberRange) format(n int) string { return fmt.Sprintf("%0*d", r.width, n) }

// parsePattern refuses a pattern of more than limit names without making any of them.
func parsePattern(item string, limit int) (pattern, error) {
	var p pattern
	for count := 1; count <= limit; {
		text, rest, opens := strings.Cut(item, "[")
		if !opens {
			return append(p, piece{text: text}), nil
		}
		inside, after, closes := strings.Cut(rest, "]")
		if !closes {
			return nil, errors.New("a [ lacks its ]")
		}
		ranges, size, err := parseRanges(inside)
		if err != nil {
			return nil, err
		}
		p, item, count = append(p, piece{text, ranges}), after, count*size
	}
	return nil, errTooMany
}

func parseRanges(bracket string) (ranges []numberRange, size int, err error) {
	for item := range strings.SplitSeq(bracket, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		lo, errLo := strconv.ParseUint(from, 10, 62)
		hi, errHi := strconv.ParseUint(to, 10, 62)
		if errLo != nil || errHi != nil || lo > hi || len(from) > maxNameLength {
			return nil, 0, fmt.Errorf("%.40q is not a number or a rising range such as 1-4", item)
		}
		if size += int(hi-lo) + 1; size > MaxHosts {
			return nil, 0, errTooMany
		}
		ranges = append(ranges, numberRange{int(lo), int(hi), len(from)})
	}
	return ranges, size, nil
}

func (p pattern) longest() string {
	var name strings.Builder
	for _, piece := range p {
		number := ""
		for _, r := range piece.ranges {
			if last := r.format(r.hi); len(last) > len(number) {
				number = last
			}
		}
		name.WriteString(piece.text + number)
	}
	return name.String()
}

func (p pattern) expand(names []string, prefix string) []string {
	prefix += p[0].text
	if len(p) == 1 {
		return append(names, prefix)
	}
	for _, r := range p[0].ranges {
		for n := r.lo; n <= r.hi; n++ {
			names = p[1:].expand(names, prefix+r.format(n))
		}
	}
	return names
}
