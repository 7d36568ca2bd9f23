package job_test

import (
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/job"
)

// The watchdog fails a wait that nothing can end, so it must see the right context for each.
func TestEachWaiterForOneRequestKeepsItsOwnContext(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e *job.Driver, _ *pipeSource) {
		e.Lock()
		r := e.NewRequest()
		e.Unlock()
		join := func() (ctx context.Context, leave func()) {
			ctx, cancel := context.WithCancel(t.Context())
			left := make(chan struct{})
			go func() {
				defer close(left)
				e.Lock()
				defer e.Unlock()
				for ctx.Err() == nil {
					e.AwaitOrLeave(ctx, r)
				}
			}()
			return ctx, func() { cancel(); <-left }
		}
		expect := func(want ...context.Context) {
			var waits []job.Wait
			for ; len(waits) != len(want); runtime.Gosched() {
				e.Inspect(func(seen job.Inspection) { waits = seen.Waits() })
			}
			for _, ctx := range want {
				require.True(t, slices.ContainsFunc(waits, func(w job.Wait) bool { return w.Context == ctx }))
			}
		}
		first, firstLeaves := join()
		second, secondLeaves := join()
		defer secondLeaves()
		defer firstLeaves()
		expect(first, second)
		firstLeaves()
		expect(second)
	})
}
