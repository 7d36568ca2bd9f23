package launcher

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/launcher/daemon"
)

// A job is ended by one signal and, after a grace period, SIGKILL. Nobody asks whether a rank catches
// the signal: one that does not is gone at once, and the launcher waits only for the rest.

// interrupt ends the job from outside, but not for a signal.
func (l *launcher) interrupt(status int, text string) { l.stop(syscall.SIGTERM, status, text) }

// stop ends the job from outside, by sending sig to the ranks.
func (l *launcher) stop(sig syscall.Signal, status int, text string) {
	l.noteInterruption(status, text)
	l.interrupted = true
	delay := signalDelay
	if daemon.UnderSlurm(l.environ) {
		delay = slurmSignalDelay
	}
	if l.ranks == nil {
		l.terminate(sig)
	}
	l.after(delay, func() { l.terminate(sig) })
	l.abandonIfIdle()
}

// abandonIfIdle bounds the wait for output, which nobody may be reading, once the ranks of a job that
// was interrupted are gone.
func (l *launcher) abandonIfIdle() {
	idle := func() bool { return l.killed || l.stillRunning() == "" }
	wasIdle := idle()
	l.after(lastWait, func() {
		if l.abandoned = wasIdle && idle(); !l.abandoned {
			l.abandonIfIdle()
		}
	})
}

func (l *launcher) noteInterruption(status int, text string) {
	if !l.ending {
		l.ending, l.suspected = true, nil
		l.causes = append(l.causes, &cause{status: status, text: text, interruption: true})
	}
}

// terminate asks the ranks to end, and kills them if they do not.
func (l *launcher) terminate(sig syscall.Signal) {
	if l.terminating {
		return
	}
	l.terminating = true
	if l.ranks == nil {
		for _, h := range l.hosts {
			l.closeHost(h)
		}
		return
	}
	l.signalRanks(syscall.SIGCONT)
	l.signalRanks(sig)
	grace := bootstrap.Grace.In(l.job.Params)
	l.after(waitNotice, func() {
		if left := l.stillRunning(); left != "" && !l.killed {
			words := l.failureLines() // The reason comes first.
			l.shown = len(words)
			l.sink.Say(strings.Join(append(words, fmt.Sprintf("%swaiting up to %v for %s to end; Ctrl-C kills at once", l.messagePrefix(), grace, left)), "\n"))
		}
	})
	l.after(grace, func() { l.kill(fmt.Sprintf("after %v (%s)", grace, bootstrap.Grace.Name())) })
}

// stillRunning names what has yet to end, if anything.
func (l *launcher) stillRunning() string {
	if l.running > 0 {
		return rankList(slices.DeleteFunc(slices.Clone(l.ranks), func(r *rank) bool { return r.ended }))
	}
	var hosts []string
	for _, h := range l.hosts {
		if h.orphans && !h.done {
			hosts = append(hosts, h.Name)
		}
	}
	if hosts == nil {
		return ""
	}
	return "the ranks' children on " + strings.Join(hosts, ",")
}

func (l *launcher) kill(when string) {
	if l.killed {
		return
	}
	l.killed = true
	if left := l.stillRunning(); left != "" {
		l.sink.Say(fmt.Sprintf("%skilled %s %s", l.messagePrefix(), left, when))
	}
	l.signalRanks(syscall.SIGKILL)
	l.after(lastWait, func() {
		for _, r := range l.ranks {
			if !r.ended {
				l.sink.Say(fmt.Sprintf("%sgave up waiting for %v (pid %d) to end", l.messagePrefix(), r, r.pid))
				l.closeHost(r.host)
			}
		}
	})
}
