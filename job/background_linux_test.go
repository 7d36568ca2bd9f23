package job

import (
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// onOneCore runs test with two Ps in a process that has one core. Go counts the cores only as it starts, so
// that may take a new process.
func onOneCore(t *testing.T, test func()) {
	if runtime.NumCPU() == 1 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		test()
		return
	}
	runtime.LockOSThread() // The child inherits this thread's affinity, and the thread ends with the test.
	var one unix.CPUSet
	one.Set(cpu.Current())
	require.NoError(t, unix.SchedSetaffinity(0, &one))
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

// occupies calls occupySpareP after a poll, and reports whether it held the P until the polling had stopped.
func occupies(shared bool, wanted uint32) bool {
	var b background
	b.shared.Store(shared)
	b.wanted.Store(wanted)
	b.notePoll()
	b.occupySpareP()
	return !b.polled.Load()
}

func TestSparePIsHeldOnlyOnOneCoreWithTwoPs(t *testing.T) {
	if runtime.NumCPU() > 1 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		require.False(t, occupies(true, 0), "each P has a core")
	}
	onOneCore(t, func() {
		require.True(t, occupies(true, 0))
		require.False(t, occupies(false, 0), "only one goroutine uses the engine")
		require.False(t, occupies(true, 1), "the background goroutine is wanted for polling")
		for _, procs := range []int{1, 3} {
			runtime.GOMAXPROCS(procs)
			require.False(t, occupies(true, 0), "GOMAXPROCS is %d", procs)
		}
	})
}

// armFunc is a Source that has no events.
type armFunc func()

func (armFunc) Poll() (events int)         { return 0 }
func (f armFunc) Arm() (fd int, idle bool) { f(); return -1, true }

func TestSparePIsHeldUntilThePollingStops(t *testing.T) {
	onOneCore(t, func() {
		e := NewDriver(Alone)
		e.Start()
		defer e.Close()
		for turns := 0; !e.background.holdingP.Load(); turns++ {
			require.Less(t, turns, 10_000_000, "the background goroutine never holds the spare P")
			e.Lock()
			e.noteShared()
			e.Poll()
			e.Unlock()
			cpu.Yield()
		}

		armed := make(chan struct{})
		e.Lock()
		e.Register(armFunc(sync.OnceFunc(func() { close(armed) })))
		e.Unlock()
		<-armed
		require.False(t, e.background.holdingP.Load())
	})
}
