package testjob

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	Main(m, map[string]func(){"greet": func() { fmt.Println("hello", os.Args[1], os.Getenv("OMPI_MCA_btl")) }})
}

func TestProgramRunsWithoutTheTestersSettings(t *testing.T) {
	t.Setenv("OMPI_MCA_btl", "self")
	require.Equal(t, "hello world \n", Command{Args: []string{Program(t, "greet"), "world"}}.Run(t).OK().Stdout)
}

// A witness records the failure that would have ended a test.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Failed() bool { return w.failure != "" }

func (w *witness) Fatalf(format string, args ...any) {
	w.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, test func(t testing.TB)) string {
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(w)
	}()
	<-done
	return w.failure
}

func shell(script string) Command { return Command{Args: []string{"sh", "-c", script}} }

func TestResult(t *testing.T) {
	c := shell("cat; echo a; echo oops >&2; exit 3")
	c.Stdin = strings.NewReader("b\n")
	require.Equal(t, []string{"a", "b"}, c.Run(t).Exits(3, "oops").Lines())
	require.Contains(t, failureOf(t, func(t testing.TB) { c.Run(t).OK() }), "want status 0")
	require.Contains(t, failureOf(t, func(t testing.TB) { c.Run(t).Exits(3, "sorry") }), `want "sorry"`)
}

func TestSignal(t *testing.T) {
	j := shell("echo ready; exec sleep 600").Start(t)
	j.Await("ready", 1)
	j.Signal(syscall.SIGTERM)
	require.True(t, j.Wait().Exits(128+int(syscall.SIGTERM)).Killed)
}

func TestSlowCommandFails(t *testing.T) {
	c := Command{Args: []string{"sleep", "600"}, Limit: time.Millisecond}
	require.Contains(t, failureOf(t, func(t testing.TB) { c.Run(t) }), "did not end in time")
	require.Contains(t, failureOf(t, func(t testing.TB) { c.Start(t).Await("ready", 1) }), "did not appear")
}

func TestSurvivorFails(t *testing.T) {
	testenv.NeedLinux(t)
	require.Contains(t, failureOf(t, func(t testing.TB) {
		j := shell("sleep 600 >/dev/null 2>&1 &").Start(t)
		j.linger = 100 * time.Millisecond
		j.Wait()
	}), "processes outlived the command")
}
