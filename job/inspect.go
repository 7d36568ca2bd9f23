package job

import (
	"slices"
	"time"
)

// A Wait is an operation that a goroutine is blocked on.
type Wait struct {
	Call Call // what is waited for
	// For is at least how long. Waits are timed from when the engine first has nothing to do.
	For time.Duration
	// OneOfMany says that another operation would end the wait too.
	OneOfMany bool
	// Watched says that the operation has a Done channel, on which somebody may be blocked.
	Watched bool
}

// An Explainer is a Condition that can say what it waits for, in the report on a job that hangs.
type Explainer interface {
	Condition
	// Explain is called with the engine's lock held.
	Explain() Call
}

// Inspect calls f with the lock held, the waits under way, and a number that changes whenever an
// operation ends. It takes the lock itself, and lets a sleeping engine sleep, so f must give the
// components no work.
func (e *Engine) Inspect(f func(waits []Wait, activity uint64)) {
	e.queueForLock()
	defer e.Unlock()
	var activity uint64
	var awaited []*Request
	choices := map[*waiter]int{}
	for _, r := range e.requests {
		activity += r.generation
		if len(r.waiters) > 0 || r.signal != nil {
			awaited = append(awaited, r)
		}
		for _, w := range r.waiters {
			choices[w]++
		}
	}

	now := uptime()
	waits := make([]Wait, len(awaited))
	for i, r := range awaited {
		waits[i] = Wait{Call: e.purpose(r), For: now - r.watchedSince, Watched: true}
		if len(r.waiters) > 0 {
			w := r.waiters[0]
			if w.since == 0 {
				w.since = now
			}
			waits[i].For, waits[i].OneOfMany, waits[i].Watched = now-w.since, choices[w] > 1, false
		}
	}
	f(waits, activity)
}

func (e *Engine) purpose(r *Request) Call {
	i := slices.IndexFunc(e.conditions, func(c condition) bool { return c.request == r })
	if i < 0 {
		return r.Call
	}
	if c, ok := e.conditions[i].Condition.(Explainer); ok {
		return c.Explain()
	}
	return Call{}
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
	for w := e.parked.last; w != nil && w.since == 0; w = w.prev {
		w.since = now
	}
}
