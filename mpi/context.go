package mpi

import (
	"context"

	"github.com/starling-mpi/starling/internal/core"
)

// Context ends when the job fails, as the one that Main passes does, and after Finalize. [context.Cause] says why.
func (c *Comm) Context() context.Context { return c.core().Context() }

// WaitContext is Wait. When ctx ends first, the error matches ctx.Err() and r is still in flight: its buffers
// stay borrowed until a later wait has consumed it.
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	return core.Request(r).WaitContext(ctx)
}
