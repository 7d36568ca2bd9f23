package stress

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

func init() {
	for name, body := range map[string]func(*mpi.Comm) error{
		"bigWindow": bigWindow, "census": takeCensus, "confined": cycleInLittleSpace, "cycles": cycleAndMeasure,
		"exchange": exchangeAndSay, "pingPong": pingPong, "sharing": shareEveryWay,
	} {
		programs[name] = inMain(body)
	}
}

// proc returns a file that describes this process.
func proc(name string) string {
	text, err := os.ReadFile("/proc/self/" + name)
	must(err)
	return string(text)
}

func addressSpace() int { return field(proc("status"), "VmSize:") << 10 }

func sharedMappings() int { return strings.Count(proc("maps"), "memfd:") }

func descriptors() int {
	open, err := os.ReadDir("/proc/self/fd")
	must(err)
	return len(open)
}

// under returns the start of a command line that sets a limit, as ulimit's flags do.
func under(flags string, limit int) []string {
	return []string{"sh", "-c", fmt.Sprintf(`ulimit %s %d && exec "$@"`, flags, limit), "sh"}
}

// inNamespace returns the start of a command line that runs in a new namespace, which a script sets up.
func inNamespace(t *testing.T, kind, script string) []string {
	args := []string{"unshare", "--map-root-user", "--" + kind, "sh", "-ec", script + `; exec "$@"`, "sh"}
	if output, err := exec.Command(args[0], append(args[1:], "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot make a %s namespace: %v: %s", kind, err, output))
	}
	return args
}

// runJob runs a program, with words in front of mpirun and between it and the program.
func runJob(t testing.TB, program string, ranks int, before []string, between ...string) testjob.Result {
	mpirun := []string{testjob.Build(t, "cmd/mpirun"), "-np", strconv.Itoa(ranks), "--oversubscribe"}
	return testjob.Command{Args: slices.Concat(before, mpirun, between, []string{testjob.Program(t, program)})}.Run(t)
}
