// Package gobuild builds Go programs into Go's build cache. There an executable needs no cleaning up
// however its job ends, a change to the source cannot disturb a job that is running, and the next
// run need not link it again.
package gobuild

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Executable returns the path of the program that "go run ARGS" would start in dir. An error holds
// the compiler's messages.
func Executable(dir string, environ []string, args ...string) (string, error) {
	// A run that has to link the program names a temporary copy, and only the next the cache's.
	for range 2 {
		var complaints strings.Builder
		cmd := exec.Command("go", append([]string{"run", "-exec", "echo"}, args...)...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, slices.Concat(environ, []string{"GOCACHEPROG="}), &complaints
		out, err := cmd.Output()
		switch {
		case errors.Is(err, exec.ErrNotFound):
			return "", errors.New("there is no go command on PATH; install Go, or give a built program")
		case err != nil && complaints.Len() > 0:
			return "", fmt.Errorf("go says:\n%s", strings.TrimSpace(complaints.String()))
		case err != nil:
			return "", fmt.Errorf("go: %w", err)
		}
		path := strings.TrimSuffix(string(out), "\n")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the sources changed during the build, or the build cache did not keep the program; try again, or run go build and give the program that it makes")
}
