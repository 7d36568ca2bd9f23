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

	"github.com/starling-mpi/starling/internal/textfile"
)

var paramFiles = List("mca_base_param_files", nil,
	"parameter files to read instead of the user's and the system's, strongest first; none reads no file").
	Alias("mca_param_files").Level(2)

// readFiles returns the settings of the parameter files, weakest first. The other sources, direct,
// may say which files those are.
func (p *Params) readFiles(env environment, direct []sourced) ([]Setting, error) {
	namesFiles := func(name string) bool { return lookUp(name) == &paramFiles.decl }
	paths := defaultFiles(p.systemDir, p.userDir)
	for _, s := range direct {
		if namesFiles(s.Name) {
			paths = env.namedFiles(s.Value)
		}
	}
	var settings []Setting
	for _, path := range paths {
		more, err := ParseFile(path)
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
func (env environment) configDirs() (system, user string) {
	switch xdg, home := env.get("XDG_CONFIG_HOME"), env.get("HOME"); {
	case filepath.IsAbs(xdg):
		user = filepath.Join(xdg, "starling")
	case home != "" && runtime.GOOS == "darwin":
		user = filepath.Join(home, "Library", "Application Support", "starling")
	case home != "":
		user = filepath.Join(home, ".config", "starling")
	}
	return filepath.Join(cmp.Or(env.get("STARLING_SYSCONFDIR"), "/etc"), "starling"), user
}

// namedFiles returns the files in a value of mca_base_param_files, weakest first.
func (env environment) namedFiles(list string) []string {
	var paths []string
	for _, path := range slices.Backward(splitList(list)) {
		if rest, ok := strings.CutPrefix(path, "~/"); ok && env.get("HOME") != "" {
			path = filepath.Join(env.get("HOME"), rest)
		}
		if path != "none" {
			paths = append(paths, path)
		}
	}
	return paths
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
			i += 1 + strings.IndexByte(line[i+1:], c) // stays in place if the quote is never closed
		}
	}
	return line
}
