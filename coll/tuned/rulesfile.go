package tuned

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/starling-mpi/starling/internal/text/textfile"
)

// maxRules bounds the rules of one collective, which every call may look through.
const maxRules = 10_000

// maxQuantity bounds the ranks and bytes in a file, so that adding to them cannot overflow.
const maxQuantity = 1 << 62

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}

func readRules(path string) (ruleSet, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return ruleSet{}, err
	}
	rules, err := parseRules(text, strings.EqualFold(filepath.Ext(path), ".toml"))
	if err != nil {
		return ruleSet{}, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

// parseRules tells the form of a file by its first line that is not a comment.
func parseRules(text string, namedTOML bool) (ruleSet, error) {
	lines := strings.Split(strings.ToLower(text), "\n")
	for i, line := range lines {
		switch line = uncommented(line); {
		case line == "":
		case line[0] == '{':
			return ruleSet{}, errorAt(i+1, "rules in JSON are not supported; write them in TOML or as Open MPI 5's list of numbers")
		case namedTOML || line[0] == '[' || strings.Contains(line, "="):
			return parseTOMLRules(lines)
		default:
			return parseNumberRules(lines)
		}
	}
	return ruleSet{}, errors.New("the file holds no rules")
}

func uncommented(line string) string {
	line, _, _ = strings.Cut(line, "#")
	return strings.TrimSpace(line)
}

// excerpt quotes a user's word, or the start of a long one.
func excerpt(word string) string {
	if len(word) > 40 {
		word = word[:40] + "..."
	}
	return fmt.Sprintf("%q", word)
}
