package job_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
)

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
