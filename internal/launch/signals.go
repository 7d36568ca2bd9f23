package launch

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/starling-mpi/starling/internal/boot/frame"
	"github.com/starling-mpi/starling/internal/launch/stream"
)

// Handled lists the signals that a launcher should catch and pass to Job.Signals. Catching SIGPIPE
// turns a closed stdout into an error that can be acted on.
func Handled() []os.Signal {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT}
	if !signal.Ignored(syscall.SIGHUP) { // catching it would undo nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

func (l *launcher) signalled(sig syscall.Signal) {
	status, text := 128+int(sig), fmt.Sprintf("the job was ended by signal %d (%s)", sig, unix.SignalName(sig))
	switch sig {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
		if l.interrupted && sig == syscall.SIGINT {
			l.kill()
		}
		l.interrupt(status, text)
	case syscall.SIGQUIT:
		l.inquire(status, text, true, l.job.StackTraces)
	case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM:
		l.signalRanks(sig)
	case syscall.SIGTSTP:
		l.broadcast(frame.Frame{Kind: stream.Pause, Num: 1})
		l.signalRanks(syscall.SIGSTOP)
		l.suspending = l.busy
	case syscall.SIGCONT:
		l.broadcast(frame.Frame{Kind: stream.Pause})
		l.signalRanks(sig)
		l.suspending = 0
	}
}

// signalRanks sends the signal's name, since hosts may number it differently.
func (l *launcher) signalRanks(sig syscall.Signal) {
	l.broadcast(frame.Text(stream.Signal, 0, 0, unix.SignalName(sig)))
}

// signalDelivered stops the launcher itself, once every host has stopped its ranks.
func (l *launcher) signalDelivered(name string) {
	if name != unix.SignalName(syscall.SIGSTOP) || l.suspending == 0 {
		return
	}
	if l.suspending--; l.suspending == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	}
}

func (l *launcher) timedOut() {
	text := fmt.Sprintf("the job was ended at its time limit of %v", l.job.Timeout)
	wanted := l.job.ReportState || l.job.StackTraces || slices.ContainsFunc(l.ranks, (*rank).inJob)
	l.inquire(StatusTimeout, text, wanted, l.job.StackTraces)
}

// interrupt ends the job from outside.
func (l *launcher) interrupt(status int, text string) {
	l.noteInterruption(status, text)
	l.interrupted = true
	l.terminate()
	// Nobody may be reading the output, and whoever interrupts wants an end.
	l.after(killDelay.In(l.job.Params)+lastWait, func() { l.abandoned = true })
}

func (l *launcher) noteInterruption(status int, text string) {
	if !l.ending {
		l.ending, l.suspected = true, nil
		l.causes = append(l.causes, &cause{status: status, text: text, interruption: true})
	}
}

// terminate asks the ranks to end, and kills them if they do not.
func (l *launcher) terminate() {
	if l.terminating {
		return
	}
	l.terminating = true
	if l.ranks == nil {
		l.dismissAll()
		return
	}
	l.signalRanks(syscall.SIGCONT)
	l.signalRanks(syscall.SIGTERM)
	l.after(killDelay.In(l.job.Params), l.kill)
}

func (l *launcher) kill() {
	l.signalRanks(syscall.SIGKILL)
	l.after(lastWait, func() {
		for _, r := range l.ranks {
			if !r.ended {
				l.sink.Say(fmt.Sprintf("%sgave up waiting for %v (pid %d) to end", l.voice(), r, r.pid))
				l.dismiss(r.host)
			}
		}
	})
}

func (l *launcher) dismissAll() {
	for _, h := range l.hosts {
		l.dismiss(h)
	}
}
