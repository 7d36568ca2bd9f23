package mca

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/sys/proc"
)

var paramFiles = List("mca_base_param_files", nil,
	"parameter files to read instead of the user's and the system's, strongest first; none reads no file").
	Alias("mca_param_files").Level(2)

// readFiles returns the settings of the parameter files, weakest first. The other sources, direct,
// may say which files those are.
func (p *Params) readFiles(env proc.Environ, direct []sourced) ([]mcatext.Setting, error) {
	namesFiles := func(name string) bool { return lookUp(name) == &paramFiles.decl }
	paths := defaultFiles(p.systemDir, p.userDir)
	for _, s := range direct {
		if namesFiles(s.Name) {
			paths = namedFiles(env, s.Value)
		}
	}
	var settings []mcatext.Setting
	for _, path := range paths {
		more, err := mcatext.ParseFile(path)
		// Each host reads its own copy, and some may have none.
		if errors.Is(err, fs.ErrNotExist) {
			p.warn(fmt.Sprintf("parameter file %s, named by %s, does not exist", path, paramFiles.Name()))
		} else if err != nil {
			return nil, err
		}
		for _, s := range more {
			if namesFiles(s.Name) {
				p.warn(fmt.Sprintf("%s (%s) is ignored: one parameter file cannot name another", s.Name, s.Source))
			} else {
				settings = append(settings, s)
			}
		}
	}
	return settings, nil
}

// defaultFiles returns those of Starling's own files that exist, weakest first.
func defaultFiles(dirs ...string) []string {
	var paths []string
	for _, dir := range dirs {
		for _, name := range []string{"mca-params.conf", "mca.toml"} {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); dir != "" && err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// configDirs returns the folders of Starling's own files. A user with no home has none.
// os.UserConfigDir would look at the process's environment, not at env.
func configDirs(env proc.Environ) (system, user string) {
	switch xdg, home := env.Get("XDG_CONFIG_HOME"), env.Get("HOME"); {
	case filepath.IsAbs(xdg):
		user = filepath.Join(xdg, "starling")
	case home != "" && runtime.GOOS == "darwin":
		user = filepath.Join(home, "Library", "Application Support", "starling")
	case home != "":
		user = filepath.Join(home, ".config", "starling")
	}
	return filepath.Join(cmp.Or(env.Get("STARLING_SYSCONFDIR"), "/etc"), "starling"), user
}

// namedFiles returns the files in a value of mca_base_param_files, weakest first.
func namedFiles(env proc.Environ, list string) []string {
	var paths []string
	for _, path := range slices.Backward(splitList(list)) {
		if rest, ok := strings.CutPrefix(path, "~/"); ok && env.Get("HOME") != "" {
			path = filepath.Join(env.Get("HOME"), rest)
		}
		if path != "none" {
			paths = append(paths, path)
		}
	}
	return paths
}
