package mpirun

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launch"
)

// buildPrograms replaces each program that is Go source with its executable.
func (l *launcher) buildPrograms(apps []launch.App) error {
	built := map[source]string{}
	for i, app := range apps {
		src, isSource := l.findSource(app)
		if !isSource {
			continue
		}
		if built[src] == "" {
			path, err := l.build(src)
			if err != nil {
				return fmt.Errorf("cannot build %s: %w", app.Argv[0], err)
			}
			built[src] = path
		}
		apps[i].Argv[0], apps[i].Ship = built[src], true
	}
	return nil
}

// A source is a Go package or file, as the go command names it from within dir.
type source struct{ dir, target string }

func (l *launcher) findSource(app launch.App) (source, bool) {
	path := app.Argv[0]
	if !strings.Contains(path, "/") && l.isCommand(path, app.Path) {
		return source{}, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(app.Dir, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return source{}, false
	}
	if !info.IsDir() {
		return source{filepath.Dir(path), "./" + filepath.Base(path)}, strings.HasSuffix(path, ".go")
	}
	files, _ := os.ReadDir(path)
	return source{path, "."}, slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.HasSuffix(f.Name(), ".go") })
}

// isCommand reports whether a bare name is a program on the search path, which a folder of the
// same name must not hide.
func (l *launcher) isCommand(name string, path []string) bool {
	return slices.ContainsFunc(slices.Concat(path, filepath.SplitList(l.environ.get("PATH"))), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}

// build returns the executable that "go run" keeps in Go's build cache. There it needs no cleaning
// up however the job ends, jobs that run at once cannot disturb each other, and the next run need
// not link it again.
//
// A run that has to link the program names a temporary copy, so it takes a second to learn the path.
func (l *launcher) build(src source) (string, error) {
	for range 2 {
		cmd := exec.Command("go", "run", "-exec", "echo", src.target)
		cmd.Dir, cmd.Stderr = src.dir, l.stderr
		cmd.Env = append(cmd.Environ(), "GOCACHEPROG=")
		out, err := cmd.Output()
		if errors.Is(err, exec.ErrNotFound) {
			return "", errors.New("there is no go command on PATH; install Go, or give a built program")
		} else if err != nil {
			return "", fmt.Errorf("go: %w", err)
		}
		path := strings.TrimSuffix(string(out), "\n")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the build cache did not keep the program; run go build, and give the program that it makes")
}
