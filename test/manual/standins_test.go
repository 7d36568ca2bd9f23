package manual

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/starling-mpi/starling/internal/launcher/cmdline"
	"github.com/starling-mpi/starling/internal/launcher/gobuild"
	"github.com/starling-mpi/starling/internal/params/mcatext"
	"github.com/starling-mpi/starling/internal/text/textfile"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mpi"
)

// What a terminal and the stand-ins agree on.
const (
	cloneFolder  = "starling" // Both folders are in HOME.
	moduleFolder = "module"
	rootVariable = "MANUAL_ROOT"
	realVariable = "MANUAL_REAL_" // The name of what has been replaced follows it.
	onlyChecked  = "checked, but not run, as it "
)

// anyProgram has the names that pages give to the reader's own program.
var anyProgram = []string{"app", "prog", "solver", "master", "worker"}

// standIns returns the commands that come first on a terminal's PATH. Each runs the real command if a
// test can afford to, and otherwise checks the arguments.
func standIns() map[string]func() {
	programs := map[string]func(){}
	for _, name := range anyProgram {
		programs[name] = func() { mpi.Main(func(_ context.Context, world *mpi.Comm) error { return world.Barrier() }) }
	}
	for name, run := range map[string]func(name string, args []string) error{
		"go": goCommand, "mpirun": launch, "oshrun": launch, "apt-get": install, "micromamba": install,
		"ssh": refuse, "srun": refuse, "mpiexec.hydra": refuse, "sudo": refuse, "mpiinfo": ours, "mpibench": ours,
	} {
		programs[name] = func() {
			os.Unsetenv("PWD") // The go command would take the links for another checkout, and compile it all.
			if err := run(name, os.Args[1:]); err != nil {
				fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
				os.Exit(1)
			}
		}
	}
	return programs
}

func checkout() string { return os.Getenv(rootVariable) }

func notRun(why string) { fmt.Fprintln(os.Stderr, onlyChecked+why) }

func become(program string, args ...string) error {
	return syscall.Exec(program, append([]string{program}, args...), os.Environ())
}

func runPackage(pkg string, args []string) error {
	program, err := gobuild.Executable(checkout(), os.Environ(), pkg)
	if err != nil {
		return err
	}
	return become(program, args...)
}

func ours(name string, args []string) error { return runPackage("./cmd/"+name, args) }

func refuse(string, []string) error {
	return errors.New("a block must not reach beyond the test; put this command in the prose")
}

// install accepts the packages that CI installs.
func install(_ string, args []string) error {
	script, err := os.ReadFile(filepath.Join(checkout(), ".ci", "install"))
	if err != nil {
		return err
	}
	for _, arg := range args[1:] {
		if !strings.ContainsAny(arg[:1], "-/") && !strings.Contains(string(script), arg) {
			return fmt.Errorf(".ci/install does not install %s", arg)
		}
	}
	notRun("installs packages")
	return nil
}

func launch(name string, args []string) error {
	command, err := cmdline.Parse(args, textfile.Read)
	if err != nil {
		return err
	}
	why := ""
	if slices.ContainsFunc(command.Params, func(s mcatext.Setting) bool { return s.Value == "ucx" }) {
		why = "needs UCX"
	}
	for _, segment := range command.Segments {
		if len(segment.Argv) == 0 || segment.Argv[0] != "mpibench" {
			continue
		}
		if err := inspectMpibench(segment.Argv[1:]); err != nil {
			return err
		}
		if !strings.Contains(segment.Argv[len(segment.Argv)-1], ":") {
			why = "measures for long"
		}
	}
	if why != "" {
		if _, err := mca.Load(mca.Sources{Environ: mcatext.Environ(command.Params, nil)}); err != nil {
			return err // The ranks would have found this.
		}
		notRun(why)
		args = append([]string{"--do-not-launch"}, args...)
	}
	if name == "oshrun" {
		return runPackage("./cmd/oshrun", args)
	}
	return become(os.Getenv(realVariable+"mpirun"), args...)
}

// inspectMpibench looks for the workloads in the help. For tune it leaves a rules file.
func inspectMpibench(args []string) error {
	help, err := exec.Command("mpibench", "--help").Output()
	if err != nil {
		return err
	}
	for i, arg := range args {
		workload, _, _ := strings.Cut(arg, ":")
		switch {
		case arg == "-o":
			return os.WriteFile(args[i+1], []byte("[[barrier]]\nalgorithm = 1\n"), 0o644)
		case !strings.Contains(string(help), " "+workload+" "):
			return fmt.Errorf("mpibench has no %s", workload)
		}
	}
	return nil
}

// goCommand acts on the real checkout when it is called in the folder of links.
func goCommand(_ string, args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	home := os.Getenv("HOME")
	inClone := dir == filepath.Join(home, cloneFolder)
	realGo := func(args ...string) error {
		os.Setenv("HOME", os.Getenv(realVariable+"HOME")) // Go's cache and settings are there.
		return become(os.Getenv(realVariable+"go"), args...)
	}
	switch verb := args[0]; {
	case dir == filepath.Join(home, moduleFolder), slices.Contains(args, "-exec"): // The reader or mpirun is building a program.
		return realGo(args...)
	case verb == "test", verb == "generate", verb == "vet", verb == "run" && slices.Contains(args, "bench"):
		notRun("tests, measures or changes the checkout")
		if inClone {
			dir = checkout()
		}
		return inspectGo(dir, args)
	case inClone && verb == "run" && args[1] == "./cmd/mpirun":
		return launch("mpirun", args[2:])
	case inClone && verb == "run":
		return runPackage(args[1], args[2:])
	case inClone && verb == "build":
		if args[1] != "-o" {
			args = slices.Insert(args, 1, "-o", "./")
		}
		if !filepath.IsAbs(args[2]) {
			args[2] = dir + "/" + args[2]
		}
		fallthrough
	case inClone && (verb == "install" || verb == "doc" || verb == "env"):
		return realGo(append([]string{"-C", checkout()}, args...)...)
	}
	return fmt.Errorf("the test does not know how to follow go %s in %s", args[0], dir)
}
