package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/text/spelling"
)

// MaxSegments is the most programs that one job can have.
const MaxSegments = 1 << 16

type parser struct {
	Command
	Segment  // This one is being read.
	appFile  string
	mentions int // All segments together name hosts this often.
}

// Parse reads the words after the command's name. read returns the text of an app file.
func Parse(args []string, read func(path string) (string, error)) (*Command, error) {
	p := &parser{}
	if err := p.segments(args); err != nil {
		return nil, err
	}
	if p.appFile != "" && !p.asksOnly() {
		if err := p.readAppFile(read); err != nil {
			return nil, err
		}
	}
	return &p.Command, nil
}

func (p *parser) asksOnly() bool { return p.Help || p.Version }

// segments reads OPTIONS PROGRAM ARGUMENTS [: ...]. After --app it leaves the last segment open, for
// the file's first line to finish.
func (p *parser) segments(words []string) error {
	for {
		rest, err := p.options(words)
		switch {
		case err != nil || p.asksOnly():
			return err
		case p.appFile != "" && len(rest) > 0:
			return fmt.Errorf("--app supplies the programs, so %q cannot follow it; put that in the file", rest[0])
		case p.appFile != "":
			return nil
		case len(rest) == 0 || rest[0] == ":" || rest[0] == "":
			return p.noProgram()
		case len(p.Segments) == MaxSegments:
			return fmt.Errorf("there are more than %d programs, which is the limit", MaxSegments)
		}
		end := slices.Index(rest, ":")
		if end < 0 {
			end = len(rest)
		}
		p.Argv = rest[:end:end]
		p.Segments, p.Segment = append(p.Segments, p.Segment), Segment{}
		if words = rest[min(end+1, len(rest)):]; len(words) == 0 {
			return nil
		}
	}
}

func (p *parser) noProgram() error {
	if len(p.Segments) > 0 {
		return fmt.Errorf("part %d of the command, after a colon, names no program", len(p.Segments)+1)
	}
	return errors.New("no program to run; try -np 4 ./program, or --help")
}

// options reads options, and returns the words from the program on.
func (p *parser) options(words []string) ([]string, error) {
	for len(words) > 0 && !p.asksOnly() {
		if words[0] == "--" {
			return words[1:], nil
		}
		if dash, found := strings.CutPrefix(words[0], "–"); found {
			return nil, fmt.Errorf("%q starts with a typeset dash; type it again as --%s", words[0], dash)
		}
		if len(words[0]) < 2 || words[0][0] != '-' {
			break
		}
		var err error
		if words, err = p.option(words); err != nil {
			return nil, err
		}
	}
	return words, nil
}

// option reads one option with its values, and returns the words after them.
func (p *parser) option(words []string) ([]string, error) {
	typed, attached, isAttached := strings.Cut(words[0], "=")
	o, err := find(typed)
	if err != nil {
		return nil, err
	}
	if o.instead != "" {
		return nil, fmt.Errorf("%s is not supported; %s", typed, o.instead)
	}
	var values []string
	if isAttached {
		values = []string{attached}
	}
	missing := len(strings.Fields(o.values)) - len(values)
	switch words = words[1:]; {
	case o.names == "display-topo" && len(words) > 1 && !strings.ContainsRune(words[0], '/') && !strings.HasPrefix(words[0], "-"):
		// Open MPI 5 takes a list of hosts here, and Open MPI 4 takes nothing.
	case o.optional():
		missing = 0
	case missing < 0:
		return nil, fmt.Errorf("%s takes no value", typed)
	case missing > len(words):
		return nil, fmt.Errorf("%s needs a value: %s %s", typed, typed, o.values)
	}
	values = append(values, words[:missing]...)
	if o.set != nil {
		if err := o.set(p, values); err != nil {
			return nil, fmt.Errorf("%s %.80s: %w", typed, strings.Join(values, " "), err)
		}
	}
	return words[missing:], nil
}

// find looks up an option by one of its names, or by the start of a name that no other shares.
func find(typed string) (*option, error) {
	name := strings.TrimPrefix(typed[1:], "-")
	var matches, preferred []*option
	var meant, all []string
	for _, o := range options {
		names := strings.Fields(o.names)
		if slices.Contains(names, name) {
			return o, nil
		}
		if i := slices.IndexFunc(names, func(n string) bool { return strings.HasPrefix(n, name) }); i >= 0 && len(name) > 1 {
			matches, meant = append(matches, o), append(meant, dashed(names[i]))
			if !slices.Contains(notInVersion5, names[i]) {
				preferred = append(preferred, o)
			}
		}
		all = append(all, names...)
	}
	if len(preferred) == 1 {
		return preferred[0], nil
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("%s is ambiguous; did you mean %s?", typed, strings.Join(meant, " or "))
	}
	if stem := strings.TrimRight(name, "0123456789"); stem != name && slices.Contains(all, stem) {
		return nil, fmt.Errorf("unknown option %s; did you mean %s %s?", typed, dashed(stem), name[len(stem):])
	}
	if near, found := spelling.Nearest(strings.ReplaceAll(name, "_", "-"), all); found {
		return nil, fmt.Errorf("unknown option %s; did you mean %s?", typed, dashed(near))
	}
	return nil, fmt.Errorf("unknown option %s; --help lists the options", typed)
}

// dashed spells an option's name as people usually do.
func dashed(name string) string {
	if len(name) <= 2 {
		return "-" + name
	}
	return "--" + name
}

// optional reports whether the option's value may be left out. If given, it follows an equals sign.
func (o *option) optional() bool { return strings.HasPrefix(o.values, "[") }
