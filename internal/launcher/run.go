// Package launcher starts the ranks of a job, on this machine or on many, and sees them to their end.
//
// Package daemon runs each host's ranks: in this process for this machine, and otherwise in a process that package
// plm starts. Daemons only report events and carry out orders. One goroutine, the launcher's, holds the state of
// the whole job and makes every decision.
package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/frame"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/launcher/output"
	"github.com/starling-mpi/starling/internal/launcher/plm"
	"github.com/starling-mpi/starling/internal/launcher/protocol"
	"github.com/starling-mpi/starling/mca"
)

// Pretends reports whether the parameters put all hosts on this machine.
func Pretends(params *mca.Params) bool {
	return slices.Contains(plm.Framework.Requested(params), "fork")
}

type launcher struct {
	job     *Job
	environ []string
	sink    *output.Sink
	events  *protocol.Queue[func()] // Other goroutines post here what the launcher's goroutine is to do.
	timers  []*time.Timer
	tasks   sync.WaitGroup // There is one for each host.

	hosts         []*host
	ranks         []*rank // It is nil until the ranks are placed.
	running       int     // This many ranks have not ended.
	activeHosts   int
	awaitingHello int // This many hosts have yet to send Hello.

	values     map[string]string // The ranks have put these.
	barrier    barrier
	input      *input
	notices    notices
	stateQuery *stateQuery
	outcome
	suspending int // This many hosts have yet to stop their ranks.
}

// Run runs a job to its end, or until ctx ends, and returns the launcher's exit status. It
// explains a failure on job.Stderr. Several jobs may run at once. A read of job.Stdin that blocks
// can outlast Run, and so can a write that blocks after the job was interrupted.
func Run(ctx context.Context, job *Job) int {
	l := &launcher{job: job, environ: job.Environ, events: protocol.NewQueue[func()](), values: map[string]string{}}
	if l.environ == nil {
		l.environ = os.Environ()
	}
	l.sink = output.New(output.Config{
		Stdout: cmp.Or(job.Stdout, io.Discard), Stderr: cmp.Or(job.Stderr, io.Discard),
		Format:  job.Output,
		Prompts: job.prompts(), Shown: l.credit, Broken: func(err error) { l.post(func() { l.outputFailed(err) }) },
	})
	defer context.AfterFunc(ctx, func() {
		l.post(func() { l.interrupt(StatusFailed, fmt.Sprintf("the job was cancelled: %v", context.Cause(ctx))) })
	})()
	if job.Timeout > 0 {
		l.after(job.Timeout, l.timedOut)
	}
	if detector := (&hang.Detector{Timeout: job.HangTimeout}); detector.Interval() > 0 {
		l.watchForHang(detector)
	} else if wait := hang.Notice.In(job.Params); wait > 0 {
		l.watchForStall(wait)
	}

	if err := l.connect(); err != nil {
		l.fail(&cause{status: StatusFailed, text: err.Error()})
	}
	for l.activeHosts > 0 && !l.abandoned {
		l.step(nil)
	}
	l.close()
	return l.status()
}

// post has the launcher's goroutine call f.
func (l *launcher) post(f func()) { l.events.Put(f) }

func (l *launcher) after(d time.Duration, f func()) {
	l.timers = append(l.timers, time.AfterFunc(d, func() { l.post(f) }))
}

// step handles some events, or reports that done is closed.
func (l *launcher) step(done <-chan struct{}) bool {
	select {
	case <-l.events.Ready():
		l.handleEvents()
	case sig := <-l.job.Signals:
		if sig, ok := sig.(syscall.Signal); ok {
			l.signalled(sig)
		}
	case <-done:
		l.handleEvents()
		return true
	}
	return false
}

func (l *launcher) handleEvents() {
	events, _ := l.events.Take()
	for _, event := range events {
		event()
	}
}

func (l *launcher) close() {
	l.input.stop()
	for _, h := range l.hosts {
		h.release()
	}
	gone := make(chan struct{})
	go func() { l.tasks.Wait(); close(gone) }()
	select {
	case <-gone:
	case <-time.After(lastWait + time.Second): // Even SIGKILL may fail to end a rank.
	}

	l.showNotices()
	words := l.failureLines()
	written := l.sink.Close(strings.Join(words[l.shown:], "\n"))
	for !l.abandoned && !l.step(written) {
		continue
	}
	select {
	case <-written:
		for _, late := range l.failureLines()[len(words):] { // The last of the output could not be written.
			fmt.Fprintln(cmp.Or(l.job.Stderr, io.Discard), late)
		}
	case <-time.After(lastWait / 10):
	}
	for _, t := range l.timers {
		t.Stop()
	}
	l.events.Close()
}

func (l *launcher) broadcast(f frame.Frame) {
	for _, h := range l.hosts {
		h.orders.Put(f)
	}
}

func (l *launcher) credit(source protocol.Source, bytes int) {
	l.post(func() {
		l.ranks[source.Rank()].host.orders.Put(frame.Frame{Kind: protocol.Credit, Rank: int(source), Num: bytes})
	})
}
