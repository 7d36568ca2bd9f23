package job

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"
)

// A Wait is a goroutine that is blocked, or an operation with an open Done channel.
type Wait struct {
	// Awaited holds the operations, of which any one ends the wait.
	Awaited []Awaited
	// For is at least how long. Waits are timed from when the engine first has nothing to do.
	For time.Duration
	// Watched says that there is only a Done channel, on which somebody may be blocked.
	Watched bool
	// Context ends the wait too. It is never nil.
	Context context.Context
	// Stack holds the program counters of the call. A blocked goroutine has none before Locate.
	Stack []uintptr
}

// An Awaited is an operation that somebody waits for.
type Awaited struct {
	// Call says what the operation is for.
	Call Call
	// Request stands for the operation, as long as the lock is held.
	Request *Request
	// Posted says that a component holds the Request, as none does for a Condition.
	Posted bool
}

// An Explainer is a Condition that can say what it waits for, in the report on a job that hangs.
type Explainer interface {
	Condition
	// Explain is called with the engine's lock held.
	Explain() Call
}

// A doneSite says when and where a Done channel was made.
type doneSite struct {
	since time.Duration
	stack []uintptr
}

// An Inspection is a look at an engine, and lasts as long as the call of Inspect that has made it.
type Inspection struct {
	// Activity grows whenever an operation ends or bytes move.
	Activity uint64
	// Waiting says that there is a Wait.
	Waiting bool
	// Longest is how long the oldest Wait has lasted.
	Longest time.Duration

	engine *Engine
}

// Inspect calls f with the lock held, and allocates nothing. It takes the lock itself, and lets a sleeping
// engine sleep, so f must call Wake if it gives the components work.
func (d *Driver) Inspect(f func(Inspection)) {
	d.queueForLock()
	defer d.Unlock()
	seen, now := Inspection{Activity: d.activity, engine: &d.Engine}, uptime()
	for _, w := range d.waiters.All {
		if w.blocked() {
			w.since = cmp.Or(w.since, now)
			seen.Waiting, seen.Longest = true, max(seen.Longest, now-w.since)
		}
	}
	for _, w := range d.signalled {
		seen.Waiting, seen.Longest = true, max(seen.Longest, now-w.since)
	}
	f(seen)
}

// Waits returns the waits under way.
func (seen Inspection) Waits() (waits []Wait) {
	e := seen.engine
	explained := make(map[*Request]Call, len(e.conditions))
	for _, c := range e.conditions {
		explained[c.request] = c.explain()
	}
	describe := func(wait Wait, requests ...*Request) Wait {
		if wait.Context == nil {
			wait.Context = context.Background()
		}
		for _, r := range requests {
			call, isCondition := explained[r]
			if !isCondition {
				call = r.Call
			}
			wait.Awaited = append(wait.Awaited, Awaited{Call: call, Request: r, Posted: !isCondition && (r.signal == nil || r.ctx == nil)})
		}
		return wait
	}

	now := uptime()
	for _, w := range e.waiters.All {
		if w.blocked() {
			waits = append(waits, describe(Wait{For: now - w.since, Context: w.ctx, Stack: w.stack}, w.requests...))
		}
	}
	for r, w := range e.signalled {
		if len(r.waiters) == 0 {
			waits = append(waits, describe(Wait{For: now - w.since, Watched: r.ctx == nil, Context: r.ctx, Stack: w.stack}, r))
		}
	}
	return waits
}

func (c condition) explain() Call {
	if explainer, ok := c.Condition.(Explainer); ok {
		return explainer.Explain()
	}
	return Call{}
}

func (w *waiter) blocked() bool { return len(w.requests) > 0 && !w.ready }

// AwaitedRequests returns the requests that a goroutine is blocked on or that have an open Done channel, but
// for those of Conditions. One may be listed twice. It needs the lock.
func (d *Driver) AwaitedRequests() []*Request {
	requests := slices.Collect(maps.Keys(d.signalled))
	for _, w := range d.waiters.All {
		requests = append(requests, w.requests...)
	}
	return slices.DeleteFunc(requests, func(r *Request) bool {
		return slices.ContainsFunc(d.conditions, func(c condition) bool { return c.request == r })
	})
}

// Locate has each blocked goroutine note its stack, which only it can do. So a wait pays nothing until
// somebody asks. Locate takes the lock itself.
func (d *Driver) Locate() {
	d.Lock()
	defer d.Unlock()
	unlocated := func(w *waiter) bool { return w.blocked() && w.stack == nil }
	d.locating++
	for _, w := range d.waiters.All {
		if w.parked && unlocated(w) {
			d.unpark(w)
		}
	}
	for d.err == nil && slices.ContainsFunc(d.waiters.All, unlocated) {
		d.yieldLock()
	}
	d.locating--
}

// A collective waits deep in its algorithm, while Done is a call or two from the user's.
const (
	waitDepth = 64
	doneDepth = 8
)

func (w *waiter) locate() {
	if w.stack == nil {
		w.stack = callers(waitDepth)
	}
}

func callers(depth int) []uintptr {
	stack := make([]uintptr, depth)
	return stack[:runtime.Callers(3, stack)]
}

var processStart = time.Now()

func uptime() time.Duration { return time.Since(processStart) }

// timeWaits starts the clock for a poller that has run out of work, and for those parked behind it.
// Busy ranks never get here, so they read no clock.
func (e *Engine) timeWaits(poller *waiter) {
	now := uptime()
	if poller.since == 0 {
		poller.since = now
	}
	for n := e.parked.Last; n != nil && n.Item.since == 0; n = n.Prev {
		n.Item.since = now
	}
}
