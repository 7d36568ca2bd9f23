package hang_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/debug/hang"
)

func TestOnlyTheProgramsGoroutinesAreCounted(t *testing.T) {
	read := func() {
		input, output, err := os.Pipe()
		require.NoError(t, err)
		t.Cleanup(func() { input.Close(); output.Close() })
		go func() { _, _ = input.Read(make([]byte, 1)) }()
	}
	busiest := func() (found hang.GoroutineState) {
		hang.AsLibrary(func() { found = hang.BusiestGoroutine() })
		return found
	}

	hang.AsLibrary(read)
	for busiest() != hang.Idle { // The test's own goroutine may not have blocked yet.
		continue
	}
	read()
	require.Equal(t, hang.Working, busiest())
}

func TestPanicking(t *testing.T) {
	require.Equal(t, hang.NoPanic, hang.Panicking())
	defer func() {
		require.Equal(t, hang.InHandler, hang.Panicking())
		require.Equal(t, "on purpose", recover())
	}()
	panic("on purpose")
}

// t.Fatal runs deferred calls in the same way.
func TestACallThatPackageTestingMakesIsShownInTheTest(t *testing.T) {
	stack := make([]uintptr, 16)
	testing.AllocsPerRun(1, func() { stack = stack[:runtime.Callers(2, stack)] })
	require.Contains(t, hang.Site(stack), "goroutines_test.go:")
}
