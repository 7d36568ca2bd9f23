package mca

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/text/spelling"
)

// bare drops the spaces and the quotes around a value. Open MPI's files keep quotes as part of the
// value, which can be what the user meant only in a string.
func bare(s string) string {
	s = strings.TrimSpace(s)
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && strings.IndexByte(s[1:], s[0]) == len(s)-2 {
		return strings.TrimSpace(s[1 : len(s)-1])
	}
	return s
}

func parseInt(s string) (int, error) { return mcatext.ParseInt(bare(s)) }

func parseSize(s string) (int, error) {
	n, err := parseInt(s)
	if n < 0 {
		return 0, errors.New("a size cannot be negative")
	}
	return n, err
}

func parseFloat(s string) (float64, error) {
	x, err := strconv.ParseFloat(bare(s), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("not a finite number such as 0.5 or 1e-3")
	}
	return x, nil
}

func formatFloat(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }

func parseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(strings.ReplaceAll(bare(s), " ", ""))
	if seconds, err := parseFloat(s); err == nil {
		s = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	d, err := time.ParseDuration(s)
	if err != nil {
		return 0, errors.New("not a time such as 30 (seconds), 500ms or 2m")
	}
	return d, nil
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(bare(s)) {
	case "true", "t", "yes", "y", "on", "enabled":
		return true, nil
	case "false", "f", "no", "n", "off", "disabled":
		return false, nil
	}
	n, err := parseInt(s)
	if err != nil {
		return false, errors.New("not true or false (or yes, no, on, off, 1, 0)")
	}
	return n != 0, nil
}

func splitList(s string) []string {
	var words []string
	for word := range strings.SplitSeq(bare(s), ",") {
		if word = bare(word); word != "" {
			words = append(words, word)
		}
	}
	return slices.Clip(words)
}

func parseEnum(s string, choices []Choice) (string, error) {
	s = bare(s)
	number, err := parseInt(s)
	var names []string
	for _, c := range choices {
		if sameWord(s, c.Name) || err == nil && number == c.Number {
			return c.Name, nil
		}
		names = append(names, c.Name)
	}
	return "", fmt.Errorf("not one of %s%s", describeChoices(choices), spelling.Hint(s, names))
}

// sameWord lets - stand for _, as Open MPI's names mix the two at random ("in-order_binary").
func sameWord(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "-", "_"), strings.ReplaceAll(b, "-", "_"))
}

func describeChoices(choices []Choice) string {
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = fmt.Sprintf("%s (%d)", c.Name, c.Number)
	}
	return strings.Join(words, ", ")
}
