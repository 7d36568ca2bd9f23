package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed peer.c
var peerSource []byte

// A library is an MPI for C, and how to recognise it.
type library struct {
	name, flag string
	launchers  []string       // The least ambiguous comes first, as Debian has several MPIs in one folder.
	compilers  []string       // They are in the same order.
	banner     *regexp.Regexp // It finds the version in what the launcher prints, and never matches Starling's.
	contenders func(installation) []contender
}

var libraries = []*library{
	{
		name: "Open MPI", flag: "openmpi",
		launchers:  []string{"mpirun.openmpi", "mpirun", "mpiexec"},
		compilers:  []string{"mpicc.openmpi", "mpicc"},
		banner:     regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) (\d\S*)`),
		contenders: openMPIContenders,
	},
	{
		name: "MPICH", flag: "mpich",
		launchers:  []string{"mpiexec.hydra", "mpiexec.mpich", "mpiexec"},
		compilers:  []string{"mpicc.mpich", "mpicc"},
		banner:     regexp.MustCompile(`HYDRA build details:\s+Version:\s+(\d\S*)`),
		contenders: mpichContenders,
	},
}

var errNoPeer = errors.New(`there is no MPI to compare with. Install a C compiler, and Open MPI or MPICH with its headers:
  Debian, Ubuntu   apt install gcc openmpi-bin libopenmpi-dev mpich libmpich-dev
  Fedora           dnf install gcc openmpi-devel mpich-devel
  macOS            brew install open-mpi
For one that is not on PATH, give -openmpi PREFIX or -mpich PREFIX`)

// An installation is a library on this machine.
type installation struct {
	launcher, version string
	program           string // It is peer.c, compiled.
}

// install returns the first installation, under prefix or else on PATH, with which peer.c compiles.
func (l *library) install(ctx context.Context, prefix, scratch string) (installation, error) {
	folders, place := filepath.SplitList(os.Getenv("PATH")), "on PATH"
	folders = append(folders, "/usr/lib64/"+l.flag+"/bin") // Fedora keeps its MPIs off PATH.
	if prefix != "" {
		bin, err := filepath.Abs(filepath.Join(prefix, "bin"))
		if err != nil {
			return installation{}, err
		}
		folders, place = []string{bin}, "in "+bin
	}
	var failure error
	for _, folder := range folders {
		found, ok := l.launcherIn(ctx, folder)
		if !ok {
			continue
		}
		found.program = filepath.Join(scratch, "peer-"+l.flag)
		err := l.compile(ctx, folder, found.program)
		if err == nil {
			return found, nil
		}
		failure = cmp.Or(failure, fmt.Errorf("peer.c does not compile for %s; are its headers installed? %w", found.launcher, err))
	}
	return installation{}, cmp.Or(failure, fmt.Errorf("its launcher is not %s", place))
}

func (l *library) launcherIn(ctx context.Context, folder string) (installation, bool) {
	if !filepath.IsAbs(folder) { // As in os/exec, the working folder does not count as being on PATH.
		return installation{}, false
	}
	for _, name := range l.launchers {
		launcher := filepath.Join(folder, name)
		banner, _ := command{args: []string{launcher, "--version"}}.output(ctx) // One that fails has no banner.
		if match := l.banner.FindStringSubmatch(banner); match != nil {
			return installation{launcher: launcher, version: match[1]}, true
		}
	}
	return installation{}, false
}

// compile prefers the machine's compiler to the library's wrapper, which may name a compiler that
// exists only where the library was built.
func (l *library) compile(ctx context.Context, bin, program string) error {
	source := program + ".c"
	if err := os.WriteFile(source, peerSource, 0o600); err != nil {
		return err
	}
	common := []string{"-O2", source, "-o", program}
	include, lib := filepath.Join(bin, "..", "include"), filepath.Join(bin, "..", "lib")
	var attempts []command
	if exists(filepath.Join(include, "mpi.h")) {
		cc := strings.Fields(os.Getenv("CC"))
		if len(cc) == 0 {
			cc = []string{"cc"}
		}
		attempts = append(attempts, command{args: cc}.with(common...).with("-I"+include, "-L"+lib, "-Wl,-rpath,"+lib, "-lmpi", "-lpthread"))
	}
	for _, name := range l.compilers {
		if wrapper := filepath.Join(bin, name); exists(wrapper) {
			attempts = append(attempts, command{args: []string{wrapper}}.with(common...).with("-lpthread"))
			break // The next name may be another library's.
		}
	}
	var failure error
	for _, attempt := range attempts {
		_, err := attempt.output(ctx)
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, err)
	}
	return cmp.Or(failure, fmt.Errorf("there is no mpi.h in %s, and no mpicc in %s", include, bin))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
