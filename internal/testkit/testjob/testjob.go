// Package testjob runs whole jobs through the built launcher, for the suites under test/.
//
// A suite's TestMain calls [Main]. Its rank programs are best made functions of the test binary,
// which costs no linking:
//
//	func TestMain(m *testing.M) { testjob.Main(m, map[string]func(){"hello": hello}) }
//
//	func TestHello(t *testing.T) {
//		r := testjob.Mpirun(t, "-np", "2", testjob.Program(t, "hello")).OK()
//		require.Equal(t, []string{"0", "1"}, r.Lines())
//	}
//
// Every command is checked for processes that outlive it.
package testjob

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/starling-mpi/starling/internal/launcher/gobuild"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

const module = "github.com/starling-mpi/starling"

// suite is what Main sets up for the tests of one binary.
var suite struct {
	dir      string // It holds a link to this binary for each program.
	home     string // It is the package's folder, in case a test leaves that.
	environ  []string
	programs map[string]func()
	builds   container.SyncMap[string, func() (string, error)] // Its keys are packages.
}

// Main is the whole of a suite's TestMain. Started under the name of one of programs, the binary
// runs that function, with os.Args as any program has them, and exits 0 if it returns. Otherwise
// it runs the tests. Main does not return.
func Main(m *testing.M, programs map[string]func()) {
	if program := programs[filepath.Base(os.Args[0])]; program != nil {
		program()
		os.Exit(0)
	}
	if err := setUp(programs); err != nil {
		fmt.Fprintln(os.Stderr, "testjob:", err)
		os.Exit(1)
	}
	status := m.Run()
	os.RemoveAll(suite.dir)
	os.Exit(status)
}

func setUp(programs map[string]func()) (err error) {
	suite.programs, suite.environ = programs, os.Environ()
	testenv.UndoNohup()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if suite.home, err = os.Getwd(); err != nil {
		return err
	}
	if suite.dir, err = os.MkdirTemp("", "starling-test-"); err != nil {
		return err
	}
	for name := range programs {
		if err := os.Symlink(self, filepath.Join(suite.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Program returns the path that starts one of the programs that Main was given.
func Program(t testing.TB, name string) string {
	t.Helper()
	if suite.programs[name] == nil {
		t.Fatalf("testjob.Main was given no program %q", name)
	}
	return filepath.Join(suite.dir, name)
}

// Build returns the executable of a main package, named from the module's root: "cmd/mpirun",
// "examples/heat". It is built once for all tests, with the race detector if they have it.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if suite.dir == "" {
		t.Fatal("TestMain must call testjob.Main")
	}
	once, _ := suite.builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	exe, err := once()
	if err != nil {
		t.Fatalf("building %s: %v", pkg, err)
	}
	return exe
}

// build leaves the executable in Go's cache, so that all suites share one linking.
func build(pkg string) (string, error) {
	if race.Enabled {
		return gobuild.Executable(suite.home, suite.environ, "-race", path.Join(module, pkg))
	}
	return gobuild.Executable(suite.home, suite.environ, path.Join(module, pkg))
}
