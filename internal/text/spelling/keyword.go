package spelling

import (
	"fmt"
	"slices"
	"strings"
)

// Keyword returns the one of some choices, separated by ", ", that a word stands for. As in Open MPI, letter
// case, hyphens and a plural's s do not count, and the word or each of its parts may be cut short: the first
// choice that fits is then meant. kind is for the error.
func Keyword(kind, word, choices string) (string, error) {
	known := strings.Split(choices, ", ")
	typed := strings.ReplaceAll(strings.ToLower(word), "_", "-")
	joined := strings.ReplaceAll(typed, "-", "")
	for _, fits := range []func(choice string) bool{
		func(choice string) bool { return strings.ReplaceAll(choice, "-", "") == joined },
		func(choice string) bool { return strings.HasPrefix(strings.ReplaceAll(choice, "-", ""), joined) },
		func(choice string) bool { return choice+"s" == typed || partsStart(choice, typed) },
	} {
		if i := slices.IndexFunc(known, fits); i >= 0 && joined != "" {
			return known[i], nil
		}
	}
	if near, found := Nearest(typed, known); found {
		return "", fmt.Errorf("unknown %s %q; did you mean %s?", kind, word, near)
	}
	return "", fmt.Errorf("unknown %s %q; the choices are %s", kind, word, choices)
}

func partsStart(choice, typed string) bool {
	whole, parts := strings.Split(choice, "-"), strings.Split(typed, "-")
	return len(parts) <= len(whole) && slices.EqualFunc(whole[:len(parts)], parts, strings.HasPrefix)
}
