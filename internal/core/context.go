package core

import (
	"context"
	"fmt"
)

// Context ends when the engine stops, as it does if the job fails.
func (c *Comm) Context() context.Context { return c.orNull().engine.Context() }

// WaitContext is Wait, but leaves r in flight if ctx ends first.
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	if !r.lock() {
		return Status{}, nil
	}
	c := r.comm
	if ctx == nil {
		return Status{}, c.failAndUnlock(r.request.Call, fmt.Errorf("%w: the context is nil", ErrArg))
	}
	// Wait ends with the engine anyway, and can advance a collective itself.
	if ends := ctx.Done(); ends != nil && ends != c.engine.Context().Done() {
		if r.awaitContext(ctx); r.pending() {
			return Status{}, c.failAndUnlock(r.request.Call, ctx.Err())
		}
	}
	c.engine.Unlock()
	return r.Wait()
}

// awaitContext needs the engine's lock.
func (r Request) awaitContext(ctx context.Context) {
	if recorder := r.comm.session.recorder; recorder != nil && r.pending() {
		defer recorder.Span("Wait", recorder.Now())
	}
	for r.pending() && ctx.Err() == nil {
		r.comm.engine.AwaitOrLeave(ctx, r.request)
	}
}
