package launcher

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
)

// CatchSignals returns the channel for Job.Signals, and a function to call before the launcher exits.
// If there was a Ctrl-C, that ends the process by it, since only then does a shell stop its script.
func CatchSignals() (signals <-chan os.Signal, reraise func()) {
	// The first process of a container cannot be killed by a signal of its own.
	killable := !signal.Ignored(syscall.SIGINT) && os.Getpid() != 1
	all, interrupts := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT)
	// Catching SIGPIPE turns a closed stdout into an error that can be acted on.
	signal.Notify(all, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // Catching it would undo nohup.
		signal.Notify(all, syscall.SIGHUP)
	}
	return all, func() {
		if killable && len(interrupts) > 0 {
			signal.Reset(syscall.SIGINT)
			_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // A process may always signal itself.
			time.Sleep(lastWait)                          // Another thread may take it.
		}
	}
}

func endedBy(sig syscall.Signal) (status int, text string) {
	return 128 + int(sig), fmt.Sprintf("the job was ended by signal %d (%s)", sig, unix.SignalName(sig))
}

func (l *launcher) signalled(sig syscall.Signal) {
	status, text := endedBy(sig)
	switch sig {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
		if l.terminating && sig == syscall.SIGINT {
			l.kill("at Ctrl-C")
		}
		l.stop(sig, status, text)
	case syscall.SIGQUIT:
		l.reportAndInterrupt(status, text, true, l.job.StackTraces)
	case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM:
		l.signalRanks(sig)
	case syscall.SIGTSTP:
		l.broadcast(frame.Frame{Kind: protocol.Pause, Num: 1})
		l.signalRanks(syscall.SIGSTOP)
		l.suspending = l.activeHosts
	case syscall.SIGCONT:
		l.broadcast(frame.Frame{Kind: protocol.Pause})
		l.signalRanks(sig)
		l.suspending = 0
	}
}

// daemonSignalled takes a daemon's signal for the job's, as a batch system sends it to them all.
func (l *launcher) daemonSignalled(h *host, name string) {
	if sig := unix.SignalNum(name); daemon.IsStop(sig) {
		status, text := endedBy(sig)
		l.stop(sig, status, text+" on "+h.Name)
	}
}

// signalRanks sends the signal's name, since hosts may number it differently.
func (l *launcher) signalRanks(sig syscall.Signal) {
	l.broadcast(frame.Text(protocol.Signal, 0, 0, unix.SignalName(sig)))
}

// signalDelivered stops the launcher itself, once every host has stopped its ranks.
func (l *launcher) signalDelivered(name string) {
	if name != unix.SignalName(syscall.SIGSTOP) || l.suspending == 0 {
		return
	}
	if l.suspending--; l.suspending == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // A process may always signal itself.
	}
}

func (l *launcher) timedOut() {
	text := fmt.Sprintf("the job was ended at its time limit of %v", l.job.Timeout)
	wanted := l.job.ReportState || l.job.StackTraces || slices.ContainsFunc(l.ranks, (*rank).inJob)
	l.reportAndInterrupt(StatusTimeout, text, wanted, l.job.StackTraces)
}
