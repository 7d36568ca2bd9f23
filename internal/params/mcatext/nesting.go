package mcatext

import (
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
)

// These bound how deeply a file could nest. The TOML parser's time and memory grow with the square of
// the depth of keys, and its stack has no limit.
const (
	maxTOMLNesting  = 4000 // It counts dots and braces.
	maxTOMLBrackets = 100_000
)

var tooNested = fmt.Sprintf("the file passes the limit of %d dots and braces, or of %d brackets", maxTOMLNesting, maxTOMLBrackets)

// DecodeTOML is [toml.Decode] for a user's file. It first refuses, with a [toml.ParseError], text that
// could nest too deeply for the parser.
func DecodeTOML(text string, v any) (toml.MetaData, error) {
	nesting, brackets := 0, 0
	for i, line := range strings.Split(text, "\n") {
		// A # starts a comment for certain only if no string could begin before it and end after it.
		code, comment, _ := strings.Cut(line, "#")
		inString := strings.ContainsAny(code, `"'`) && strings.ContainsAny(comment, `"'`)
		if !inString && !strings.Contains(comment, `"""`) && !strings.Contains(comment, "'''") {
			line = code
		}
		nesting += strings.Count(line, ".") + strings.Count(line, "{")
		brackets += strings.Count(line, "[")
		if nesting > maxTOMLNesting || brackets > maxTOMLBrackets {
			return toml.MetaData{}, toml.ParseError{Message: tooNested, Position: toml.Position{Line: i + 1}}
		}
	}
	return toml.Decode(text, v)
}
