package job

import "context"

// AwaitOrLeave is Await for one request, but also returns if ctx ends, with r still in flight. It may return
// early too, so its caller needs a loop, and so does anyone else who waits for r with a context.
func (e *Engine) AwaitOrLeave(ctx context.Context, r *Request) {
	e.await(ctx, []*Request{r}, readyContextWaiters) // Others may wait for r too, and release it, so r.ctx is not set.
}

func readyContextWaiters(r *Request) {
	for _, w := range r.waiters {
		if w.unfollow != nil {
			if w.ready = true; w.parked {
				r.engine.unpark(w)
			}
		}
	}
}
