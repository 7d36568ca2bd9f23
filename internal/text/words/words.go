// Package words splits a command at white space outside quotes. Nothing is expanded, and a backslash is an
// ordinary character.
package words

import (
	"fmt"
	"strings"
	"unicode"
)

// Split returns the words of a text.
func Split(text string) ([]string, error) { return split(text, false) }

// SplitLine returns the words of a line of a file, up to a # that starts a word.
func SplitLine(line string) ([]string, error) { return split(line, true) }

func split(text string, hasComments bool) ([]string, error) {
	var words []string
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" || hasComments && text[0] == '#' {
			return words, nil
		}
		word, rest, err := cutWord(text)
		if err != nil {
			return nil, err
		}
		words, text = append(words, word), rest
	}
}

func cutWord(line string) (word, rest string, err error) {
	var b strings.Builder
	for {
		end := strings.IndexFunc(line, func(r rune) bool { return r == '"' || r == '\'' || unicode.IsSpace(r) })
		if end < 0 {
			return b.String() + line, "", nil
		}
		b.WriteString(line[:end])
		quote := line[end : end+1]
		if quote != `"` && quote != "'" {
			return b.String(), line[end:], nil
		}
		inside, after, closed := strings.Cut(line[end+1:], quote)
		if !closed {
			return "", "", fmt.Errorf("the quote at %.40q is not closed", strings.TrimSpace(line[end:]))
		}
		b.WriteString(inside)
		line = after
	}
}
