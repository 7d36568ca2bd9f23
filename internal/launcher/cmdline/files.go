package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/text/words"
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
		args, err := words.SplitLine(line)
		if err != nil || len(args) == 0 {
			return err
		}
		if err = p.segments(args); p.appFile != "" {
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
		items, err := words.SplitLine(line)
		for err == nil && len(items) > 0 {
			items, err = t.parseItem(items, where)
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

func (t *Tuning) parseItem(args []string, where string) (rest []string, err error) {
	switch option := strings.ToLower(args[0]); {
	case (option == "-x" || option == "--x") && len(args) >= 4 && args[2] == "=":
		t.Exports = append(t.Exports, args[1]+"="+args[3])
		return args[4:], CheckExport(args[1])
	case (option == "-x" || option == "--x") && len(args) >= 2:
		t.Exports = append(t.Exports, args[1])
		return args[2:], CheckExport(args[1])
	case slices.Contains(strings.Fields(mcaNames), strings.TrimLeft(option, "-")) && len(args) >= 3:
		t.Params = append(t.Params, mcatext.Setting{Name: strings.ToLower(args[1]), Value: args[2], Source: where})
		return args[3:], checkParamName(args[1])
	}
	return nil, notTuning(strings.Join(args, " "))
}

func notTuning(text string) error {
	return fmt.Errorf("%.80q is not \"name = value\", \"--mca NAME VALUE\" or \"-x NAME[=value]\"", text)
}
