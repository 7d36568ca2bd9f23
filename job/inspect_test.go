package job_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
)

// trickle moves bytes at each of its next polls, and completes nothing.
type trickle struct{ left int }

func (*trickle) Arm() (fd int, idle bool) { return -1, true }

func (s *trickle) Poll() (events int) {
	events = min(s.left, 1)
	s.left -= events
	return events
}

func TestMovingBytesAreActivity(t *testing.T) {
	e := job.NewDriver(job.Alone)
	e.Register(&trickle{left: 3})
	for range 5 {
		e.Lock()
		e.Poll()
		e.Unlock()
	}
	e.Inspect(func(seen job.Inspection) { require.EqualValues(t, 3, seen.Activity) })
}

func TestBlockedGoroutinesAreLocatedAndCanBeFailed(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, _ *pipeSource) {
		const goroutines = 5
		results, cause := make(chan error), errors.New("never")
		for range goroutines {
			go func() {
				e.Lock()
				_, err := e.Wait(e.NewRequest())
				e.Unlock()
				results <- err
			}()
		}
		for blocked := 0; blocked < goroutines; runtime.Gosched() {
			e.Inspect(func(seen job.Inspection) { blocked = len(seen.Waits()) })
		}
		e.Locate()
		abandoned := map[*job.Request]bool{}
		e.Inspect(func(seen job.Inspection) {
			for _, wait := range seen.Waits() {
				require.NotEmpty(t, wait.Stack)
				abandoned[wait.Awaited[0].Request] = true
				wait.Awaited[0].Request.Abandon(cause)
			}
		})
		for range goroutines {
			require.Equal(t, cause, <-results)
		}
		e.Lock()
		defer e.Unlock()
		require.False(t, abandoned[e.NewRequest()], "a component may still complete it")
	})
}
