package mpirun

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/launcher"
	"github.com/starling-mpi/starling/internal/launcher/gobuild"
)

// buildPrograms replaces each program that is Go source with its executable.
func (in *invocation) buildPrograms(apps []launcher.App) error {
	built := map[source]string{}
	for i, app := range apps {
		src, isSource := in.findSource(app)
		if !isSource {
			continue
		}
		if built[src] == "" {
			path, err := gobuild.Executable(src.dir, in.environ, src.target)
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

func (in *invocation) findSource(app launcher.App) (source, bool) {
	path := app.Argv[0]
	if !strings.Contains(path, "/") && in.isCommand(path, app.Path) {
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
func (in *invocation) isCommand(name string, path []string) bool {
	return slices.ContainsFunc(slices.Concat(path, filepath.SplitList(in.environ.Get("PATH"))), func(dir string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
	})
}
