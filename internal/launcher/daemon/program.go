package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// A shell gives these statuses for a command that it cannot run.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

// A startError says why a rank cannot start.
type startError struct {
	error
	rank, status int
}

// A program is an App made ready for this host.
type program struct {
	file, dir string
	argv      []string
	env       environment
	entries   []string // It caches env.shared().
	hostRanks int      // It counts the ranks of all programs.
}

func (d *daemon) prepare(spec *protocol.Spec, index int) (*program, *startError) {
	app := spec.Apps[index]
	p := &program{argv: app.Argv, env: appEnvironment(d.Environ, spec, index), hostRanks: len(spec.Ranks)}
	var err error
	if p.dir, err = workingDir(app.Dir, spec.Dir); err != nil {
		return nil, &startError{error: err, status: 1}
	}
	p.env["PWD"] = p.dir
	p.env[frame.RejoinVar] = d.address
	p.entries = p.env.shared()
	if p.file, err = d.shipped.program(index, app.Argv[0]); err != nil {
		return nil, &startError{error: fmt.Errorf("cannot store a copy of %s: %w", app.Argv[0], err), status: 1}
	}
	search := slices.Concat(app.Path, filepath.SplitList(p.env["PATH"]))
	if p.file == "" {
		p.file, err = Find(app.Argv[0], p.dir, search)
	}
	if err == nil && len(app.Agent) > 0 {
		p.argv = slices.Concat(app.Agent, []string{p.file}, app.Argv[1:])
		p.file, err = Find(app.Agent[0], p.dir, search)
	}
	if err != nil {
		return nil, cannotRun(err)
	}
	return p, nil
}

func cannotRun(err error) *startError {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &startError{error: err, status: statusNotFound}
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOEXEC):
		return &startError{error: err, status: statusNotExecutable}
	case errors.Is(err, syscall.EMFILE):
		err = fmt.Errorf("%w; mpirun needs four for each rank, so raise ulimit -Hn", err)
	}
	return &startError{error: err, status: 1}
}

// workingDir returns the directory that was asked for, which must exist, or else the launcher's
// if this host has it, or else the login directory.
func workingDir(asked, launchers string) (string, error) {
	dir := resolve(launchers, asked)
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	} else if err == nil {
		err = unix.Access(dir, unix.X_OK)
	}
	switch {
	case err == nil:
		return dir, nil
	case asked == "":
		return os.Getwd()
	}
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	return "", fmt.Errorf("cannot enter the working directory %s: %w", dir, err)
}

// resolve joins without cleaning, since link/.. is not the link's folder.
func resolve(dir, name string) string {
	switch name = strings.TrimPrefix(name, "./"); {
	case filepath.IsAbs(name), dir == "":
		return name
	case name == "", name == ".":
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

type notFoundError struct{ name, dir string }

func (e notFoundError) Error() string {
	return fmt.Sprintf("%s: not found in PATH or in %s", e.name, e.dir)
}

func (notFoundError) Unwrap() error { return fs.ErrNotExist }

// Find returns the file that a program's name means for a rank that runs in dir. A name without a
// slash is sought in the folders of search, and then in dir.
func Find(name, dir string, search []string) (string, error) {
	if strings.Contains(name, "/") {
		file := resolve(dir, name)
		return file, checkExecutable(file)
	}
	var problem error = notFoundError{name, dir}
	for _, folder := range slices.Concat(search, []string{"."}) {
		file := resolve(resolve(dir, folder), name)
		err := checkExecutable(file)
		if err == nil {
			return file, nil
		}
		if _, statErr := os.Stat(file); statErr == nil && errors.Is(problem, fs.ErrNotExist) {
			problem = err
		}
	}
	return "", problem
}

func checkExecutable(file string) error {
	err := unix.Access(file, unix.X_OK)
	if info, statErr := os.Stat(file); statErr == nil && info.IsDir() {
		err = syscall.EISDIR
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// shippedPrograms holds the programs that mpirun has sent.
type shippedPrograms struct {
	dir string
	err error
}

func (s *shippedPrograms) incoming(app int) string {
	return filepath.Join(s.dir, strconv.Itoa(app)+".part")
}

func (s *shippedPrograms) add(app int, data []byte) {
	if s.dir == "" && s.err == nil {
		s.dir, s.err = os.MkdirTemp("", "starling-")
	}
	if s.err != nil {
		return
	}
	file, err := os.OpenFile(s.incoming(app), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o700)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	s.err = err
}

// program gives an application's copy its own name and returns it, or "" if none was sent.
func (s *shippedPrograms) program(app int, name string) (string, error) {
	if _, err := os.Stat(s.incoming(app)); s.dir == "" || s.err != nil || err != nil {
		return "", s.err
	}
	folder := filepath.Join(s.dir, strconv.Itoa(app))
	file := filepath.Join(folder, filepath.Base(name))
	return file, errors.Join(os.Mkdir(folder, 0o700), os.Rename(s.incoming(app), file))
}

func (s *shippedPrograms) remove() {
	if s.dir != "" {
		os.RemoveAll(s.dir)
	}
}
