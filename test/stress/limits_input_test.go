package stress

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testjob"
	"github.com/starling-mpi/starling/mpi"
)

const memoryCap = 512 << 20

func initAndFinalize() int {
	s, err := mpi.Init()
	if err == nil {
		err = s.Finalize()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// metered runs a program under the cap on memory, and has it print last how much it has allocated.
func metered(program func() int) func() {
	return func() {
		if !race.Enabled { // The race detector's shadow memory would count.
			must(syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}))
		}
		status := program()
		fmt.Println("allocated", memory().TotalAlloc)
		os.Exit(status)
	}
}

// An input is for mpirun, which only plans the job, or else for Init.
type input struct {
	args  string // If there are none, the input is for Init.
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
	allocated = field(r.Stdout, "allocated ")
	require.Positive(t, allocated, r)
	return r, allocated
}
