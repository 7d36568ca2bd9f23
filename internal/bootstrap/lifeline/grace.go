package lifeline

import (
	"bytes"
	"os"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
)

// Under srun and Hydra an abort kills all ranks outright. So a rank of a failed job that catches signals
// says so round the ring, and none asks for the abort until the grace is over. Those that catch
// nothing exit. The others get SIGTERM, as they would from mpirun.

// termDelay is how long a rank has between abortPause and SIGTERM.
const termDelay = 300 * time.Millisecond

// catchesSignals reports whether the program has ever called signal.Notify, which starts a goroutine.
// Go does not tell for which signals.
func catchesSignals() bool {
	var stacks bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // A buffer takes any write.
	return bytes.Contains(stacks.Bytes(), []byte("\tos/signal.loop+"))
}

func (r *ring) announceSaving() {
	if !r.saving.Swap(true) {
		r.previous.send(frame.Frame{Kind: frame.Saving})
		r.next.send(frame.Frame{Kind: frame.Saving})
	}
}

// exitSoon ends this process, and the job with it, once the ranks have had their time.
func (r *ring) exitSoon(status int) {
	// A rank that has no ring cannot tell the others to end.
	catches := r.previous != nil && catchesSignals()
	if catches {
		r.announceSaving()
	}
	time.AfterFunc(abortPause, func() {
		if r.saving.Load() && (!catches || !r.outlastsGrace()) {
			// Hydra kills all when one exits without this.
			time.AfterFunc(killWait, func() { os.Exit(status) })
			_ = r.launcher.Finalize()
		} else if r.launcher.Abort(status) == nil {
			time.Sleep(killWait)
		}
		os.Exit(status)
	})
}

// outlastsGrace lets the program save its work, and reports false if it gives up first.
func (r *ring) outlastsGrace() bool {
	term := time.AfterFunc(termDelay, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGTERM) })
	defer term.Stop()
	select {
	case <-r.abortCalled:
		return false
	case <-time.After(termDelay + r.grace):
		return true
	}
}
