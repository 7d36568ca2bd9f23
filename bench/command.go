package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	timeLimit   = 2 * time.Minute
	quotedLines = 8 // An error shows this many lines of what a command printed.
)

// A command is a program with its arguments, and what it adds to the environment.
type command struct{ env, args []string }

func (c command) with(args ...string) command {
	return command{c.env, slices.Concat(c.args, args)}
}

func (c command) String() string { return strings.Join(slices.Concat(c.env, c.args), " ") }

// output runs the command to its end, and returns what it printed.
func (c command) output(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("no end after %v", timeLimit))
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.env...), &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // A launcher then ends its ranks.
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	if err == nil {
		return stdout.String(), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return "", fmt.Errorf("%w\n    %v%s", err, c, quote(stderr.String()))
}

// quote indents the first lines of a text that say anything.
func quote(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.Trim(line, "- \r\n") != "" && len(lines) < quotedLines {
			lines = append(lines, "\n    "+strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "")
}
