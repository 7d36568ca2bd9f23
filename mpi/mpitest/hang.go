package mpitest

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/mpi"
)

// hangTimeout returns 0 for parameters that are bad, which Init will report.
func hangTimeout(opts []mpi.Option) time.Duration {
	params, err := core.LoadParams(opts...)
	if err != nil {
		return 0
	}
	return hang.TestTimeout.In(params)
}

// timeLimit leaves a little of go test's time for a report on ranks that never come to rest. It
// returns 0 if there is no limit.
func timeLimit(t *testing.T) time.Duration {
	deadline, ok := t.Deadline()
	if !ok {
		return 0
	}
	left := time.Until(deadline)
	return max(left-min(left/3, 5*time.Second), time.Millisecond).Round(time.Millisecond)
}

// A hangWatcher fails a job of goroutines that hangs.
type hangWatcher struct {
	t        *testing.T
	group    *inprocess.Group
	detector hang.Detector
	limit    time.Duration
	ended    chan struct{}
}

func (w *hangWatcher) run() {
	var ticks, tooLate <-chan time.Time
	if w.detector.Interval() > 0 {
		ticks = time.Tick(w.detector.Interval())
	}
	if w.limit > 0 {
		tooLate = time.After(w.limit)
	}
	for {
		select {
		case <-w.ended:
			return
		case <-tooLate:
			w.fail("go test's time is nearly up")
			return
		case <-ticks:
			states := w.states()
			states[0].AtWork = states[0].AtWork || hang.BusiestGoroutine() == hang.Working // The ranks share their goroutines.
			if w.detector.Hangs(states) {
				w.fail("the ranks hang")
				return
			}
		}
	}
}

func (w *hangWatcher) states() (states []hang.State) {
	for _, text := range w.group.States() {
		states = append(states, hang.Decode(text))
	}
	return states
}

func (w *hangWatcher) fail(why string) {
	var ranks []hang.Rank
	for _, state := range w.states() {
		ranks = append(ranks, hang.Rank{State: state})
	}
	report := fmt.Sprintf("mpitest: %s:\n%s", why, hang.Report(ranks))
	w.t.Error(report)
	w.group.Fail(bootstrap.NoRank, errors.New(why))
	select {
	case <-w.ended:
	case <-time.After(time.Second): // A rank is stuck outside MPI, and go test shows the log only of a test that ends.
		fmt.Fprintf(os.Stderr, "%s: %s\n", w.t.Name(), report)
	}
}
