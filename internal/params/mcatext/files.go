// Package mcatext reads and writes settings of parameters as text: in parameter files, and in the
// environment through which a launcher hands them to its ranks. It does not know which parameters exist.
// Rules files share its numbers and its TOML.
package mcatext

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/starling-mpi/starling/internal/text/textfile"
)

// A Setting is a value for a parameter. It converts to an mca.Setting.
type Setting struct {
	Name, Value string
	Source      string // It tells messages where the setting was written, and may be empty.
}

// ParseFile returns the settings in a parameter file, in order. A file whose name ends in .toml is
// TOML; any other has Open MPI's "name = value" lines. Names and values are not checked.
func ParseFile(path string) ([]Setting, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("parameter file: %w", err)
	}
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return parseTOML(path, text)
	}
	return parseLines(path, text)
}

func parseLines(path, text string) ([]Setting, error) {
	var settings []Setting
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = dropNote(line); line == "" {
			continue
		}
		source := fmt.Sprintf("%s:%d", path, number)
		name, v, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %.80q: %w", source, line, err)
		}
		settings = append(settings, Setting{strings.ToLower(name), v, source})
	}
	return settings, nil
}

func parseLine(line string) (name, v string, err error) {
	words := strings.Fields(line)
	switch {
	case line[0] == '[':
		return "", "", errors.New("tables need TOML; give the file a name that ends in .toml")
	case words[0] == "-x":
		return "", "", errors.New("only a file given to mpirun --tune can set variables")
	case len(words) == 3 && (words[0] == "-mca" || words[0] == "--mca"):
		return words[1], words[2], nil
	}
	name, v, found := strings.Cut(line, "=")
	if !found || len(strings.Fields(name)) != 1 {
		return "", "", errors.New("expected name = value")
	}
	return strings.TrimSpace(name), strings.TrimSpace(v), nil
}

// dropNote trims a line and cuts it at a # that starts a word, unless that is between quotes.
func dropNote(line string) string {
	line = strings.TrimSpace(line)
	for i := 0; i < len(line); i++ {
		startsWord := i == 0 || line[i-1] == ' ' || line[i-1] == '\t'
		switch c := line[i]; {
		case c == '#' && startsWord:
			return strings.TrimSpace(line[:i])
		case (c == '"' || c == '\'') && (startsWord || line[i-1] == '='):
			i += 1 + strings.IndexByte(line[i+1:], c) // This adds 0 if the quote is never closed.
		}
	}
	return line
}
