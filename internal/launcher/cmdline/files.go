package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/starling-mpi/starling/internal/params/mcatext"
)

// readAppFile reads a segment from each line. Options that the command line left open belong to the first.
func (p *parser) readAppFile(read func(path string) (string, error)) error {
	path, before := p.appFile, len(p.Segments)
	text, err := read(path)
	if err != nil {
		return fmt.Errorf("--app: %w", err)
	}
	p.appFile = ""
	err = eachLine(path, text, func(line, _ string) error {
		words, err := splitWords(line)
		if err != nil || len(words) == 0 {
			return err
		}
		if err = p.segments(words); p.appFile != "" {
			return errors.New("one app file cannot name another")
		}
		return err
	})
	if err == nil && len(p.Segments) == before {
		return fmt.Errorf("%s names no program; a line looks like \"-np 2 ./program\"", path)
	}
	return err
}

// eachLine calls do with each line and its FILE:LINE, which it also puts before an error.
func eachLine(name, text string, do func(line, where string) error) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		where := fmt.Sprintf("%s:%d", name, number)
		if err := do(line, where); err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
	}
	return nil
}

// splitWords splits a line at white space outside quotes, up to a # that starts a word. Nothing is
// expanded, and a backslash is an ordinary character.
func splitWords(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeftFunc(line, unicode.IsSpace)
		if line == "" || line[0] == '#' {
			return words, nil
		}
		word, rest, err := cutWord(line)
		if err != nil {
			return nil, err
		}
		words, line = append(words, word), rest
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

// Tuning is what tune files hold, weakest first.
type Tuning struct {
	Params  []mcatext.Setting
	Exports []string
}

// Parse adds the text of a tune file. A line is "name = value", or any number of "-x NAME[=value]"
// and "--mca NAME VALUE". name is for messages.
func (t *Tuning) Parse(name, text string) error {
	return eachLine(name, text, func(line, where string) error {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			return nil
		}
		if line[0] != '-' {
			return t.parseAssignment(line, where)
		}
		words, err := splitWords(line)
		for err == nil && len(words) > 0 {
			words, err = t.parseItem(words, where)
		}
		return err
	})
}

func (t *Tuning) parseAssignment(line, where string) error {
	name, value, found := strings.Cut(line, "=")
	if name = strings.TrimSpace(name); !found || checkParamName(name) != nil {
		return notTuning(line)
	}
	for _, note := range []string{" #", "\t#"} {
		value, _, _ = strings.Cut(value, note)
	}
	t.Params = append(t.Params, mcatext.Setting{Name: strings.ToLower(name), Value: strings.TrimSpace(value), Source: where})
	return nil
}

func (t *Tuning) parseItem(words []string, where string) (rest []string, err error) {
	switch option := strings.ToLower(words[0]); {
	case (option == "-x" || option == "--x") && len(words) >= 4 && words[2] == "=":
		t.Exports = append(t.Exports, words[1]+"="+words[3])
		return words[4:], CheckExport(words[1])
	case (option == "-x" || option == "--x") && len(words) >= 2:
		t.Exports = append(t.Exports, words[1])
		return words[2:], CheckExport(words[1])
	case slices.Contains(strings.Fields(mcaNames), strings.TrimLeft(option, "-")) && len(words) >= 3:
		t.Params = append(t.Params, mcatext.Setting{Name: strings.ToLower(words[1]), Value: words[2], Source: where})
		return words[3:], checkParamName(words[1])
	}
	return nil, notTuning(strings.Join(words, " "))
}

func notTuning(text string) error {
	return fmt.Errorf("%.80q is not \"name = value\", \"--mca NAME VALUE\" or \"-x NAME[=value]\"", text)
}
