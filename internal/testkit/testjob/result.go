package testjob

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Result is how a command ended.
type Result struct {
	Status         int  // It is 128+S if signal S killed the command, as in a shell.
	Killed         bool // The command did not catch that signal.
	Stdout, Stderr string

	t    testing.TB
	args []string
}

// OK ends the test unless the status is 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Exits ends the test unless the command ended with this status, and its standard error holds each
// of the texts.
func (r Result) Exits(status int, texts ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d\n%s", status, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q on stderr\n%s", text, r)
		}
	}
	return r
}

// Lines returns the lines of standard output, sorted, since ranks write in any order.
func (r Result) Lines() []string {
	var lines []string
	for line := range strings.Lines(r.Stdout) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	slices.Sort(lines)
	return lines
}

// String describes the run for a failure's message.
func (r Result) String() string {
	return fmt.Sprintf("command: %q\nstatus: %d\nstdout:\n%.8000s\nstderr:\n%.16000s", r.args, r.Status, r.Stdout, r.Stderr)
}

// A transcript collects output that can be read while it grows.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
}

func newTranscript() *transcript { return &transcript{grew: make(chan struct{}, 1)} }

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
