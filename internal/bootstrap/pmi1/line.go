// Package pmi1 speaks PMI-1, the line protocol by which launchers let ranks find each other.
package pmi1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Every known launcher serves these sizes without loss.
const (
	MaxKey   = 63
	MaxValue = 660

	maxRequest = 1024    // Slurm silently loses a longer one.
	maxLine    = 4 << 20 // It bounds what is read, and a process mapping can be long.
)

// A message is one line's fields, by name.
type message map[string]string

// parse reads a line. It skips words without "=", since some servers put prose in a field.
func parse(line string) (message, error) {
	m := message{}
	for field := range strings.FieldsSeq(line) {
		name, value, ok := strings.Cut(field, "=")
		if _, seen := m[name]; ok && !seen {
			m[name] = value
		}
	}
	if m["cmd"] == "" {
		return nil, fmt.Errorf("%.60q is not a PMI-1 message", line)
	}
	return m, nil
}

func (m message) failed() bool { return m["rc"] != "" && m["rc"] != "0" }

type lineReader struct{ lines *bufio.Scanner }

func newLineReader(r io.Reader) lineReader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		return bufio.ScanLines(data, false) // A line that was cut short is no message.
	})
	return lineReader{lines}
}

func (r lineReader) next() (message, error) {
	if r.lines.Scan() {
		return parse(r.lines.Text())
	}
	switch err := r.lines.Err(); {
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("a PMI-1 message is longer than %d bytes", maxLine)
	default:
		return nil, err
	}
}
