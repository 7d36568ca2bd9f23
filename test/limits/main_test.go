// Package limits_test checks the limits that docs/limits.md states: that input past one is refused in
// little memory, and that the cost of input below one grows no faster than the input.
package limits_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/launcher/mpirun"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const memoryCap = 512 << 20

var programs = map[string]func(){
	"plan": metered(func() int { return mpirun.Main("mpirun") }),
	"init": metered(func() int {
		s, err := mpi.Init()
		if err == nil {
			err = s.Finalize()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	}),
}

func TestMain(m *testing.M) { testjob.Main(m, programs) }

// metered runs a program under the cap on memory, and has it print last how much it has allocated.
func metered(program func() int) func() {
	return func() {
		if !testenv.Race { // whose shadow memory would count
			if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}); err != nil {
				panic(err)
			}
		}
		status := program()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println("allocated", stats.TotalAlloc)
		os.Exit(status)
	}
}

// An input is for mpirun, which only plans the job, or else for Init.
type input struct {
	args  string // for mpirun
	env   string
	files map[string]string
}

func file(name, text string) map[string]string { return map[string]string{name: text} }

// lines numbers the repetitions of a format from 0.
func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func (in input) run(t *testing.T) (r testjob.Result, allocated int) {
	t.Helper()
	c := testjob.Command{Args: []string{testjob.Program(t, "init")}, Env: strings.Fields(in.env), Dir: t.TempDir()}
	if in.args != "" {
		c.Args = append([]string{testjob.Program(t, "plan"), "--do-not-launch"}, strings.Fields(in.args)...)
	}
	for name, text := range in.files {
		require.NoError(t, os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o600))
	}
	r = c.Run(t)
	_, last, _ := strings.Cut(r.Stdout, "allocated ")
	_, err := fmt.Sscan(last, &allocated)
	require.NoError(t, err, r)
	return r, allocated
}
