// Package launch starts the ranks of a job, on this machine or on many, and sees them to their end.
package launch

import (
	"context"
	"os"
	"syscall"
)

// DaemonFlag, as mpirun's first argument, makes it call Daemon.
const DaemonFlag = "--daemon"

// Handled lists the signals that a launcher should catch and pass to Job.Signals.
func Handled() []os.Signal {
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT}
}

// Run runs a job to its end, or until ctx ends, and returns the launcher's exit status. It
// explains a failure on job.Stderr.
func Run(_ context.Context, _ *Job) int { return StatusFailed }

// Daemon runs one host's ranks for a launcher at the other end of stdin and stdout, and returns
// its exit status. args follow DaemonFlag. survey describes this host to Job.Place.
func Daemon(_ []string, _ func() []byte) int { return StatusFailed }
