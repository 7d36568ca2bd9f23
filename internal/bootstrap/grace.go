package bootstrap

import (
	"bytes"
	"os"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/mca"
)

// Grace is how long a rank may take to save its work, under any launcher.
var Grace = mca.Duration("odls_base_sigkill_timeout", 30*time.Second,
	"how long ranks that catch the signal to end have before they are killed").Range(0, 24*time.Hour).Level(3)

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

func (c *pmiConn) announceSaving() {
	if !c.saving.Swap(true) {
		c.previous.send(frame.Frame{Kind: frame.Saving})
		c.next.send(frame.Frame{Kind: frame.Saving})
	}
}

// exitSoon ends this process, and the job with it, once the ranks have had their time.
func (c *pmiConn) exitSoon(status int) {
	// A rank that has no ring cannot tell the others to end.
	catches := c.previous != nil && catchesSignals()
	if catches {
		c.announceSaving()
	}
	time.AfterFunc(abortPause, func() {
		if c.saving.Load() && (!catches || !c.outlastsGrace()) {
			// Hydra kills all when one exits without this.
			time.AfterFunc(killWait, func() { os.Exit(status) })
			_ = c.client.Finalize()
		} else if c.client.Abort(status) == nil {
			time.Sleep(killWait)
		}
		os.Exit(status)
	})
}

// outlastsGrace lets the program save its work, and reports false if it gives up first.
func (c *pmiConn) outlastsGrace() bool {
	term := time.AfterFunc(termDelay, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGTERM) })
	defer term.Stop()
	select {
	case <-c.abortCalled:
		return false
	case <-time.After(termDelay + c.grace):
		return true
	}
}
