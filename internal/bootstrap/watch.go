package bootstrap

import (
	"context"
	"sync"
)

// A failure is the first cause of a job's end.
type failure struct {
	rank  int
	cause error
}

// hooks holds what a rank has registered with Watch and Describe.
type hooks struct {
	failed context.Context // It ends with the failure as its cause.
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	failure *failure
	watch   func(rank int, cause error)
	state   func() string
}

func newHooks() *hooks {
	h := &hooks{}
	h.failed, h.cancel = context.WithCancelCause(context.Background())
	return h
}

func (h *hooks) Watch(failed func(rank int, cause error)) {
	h.mu.Lock()
	h.watch = failed
	known := h.failure
	h.mu.Unlock()
	if known != nil {
		failed(known.rank, known.cause)
	}
}

func (h *hooks) Describe(state func() string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state = state
}

// fail records the job's failure and tells the watcher, unless a failure is known already.
func (h *hooks) fail(rank int, cause error) {
	h.mu.Lock()
	if h.failure != nil {
		h.mu.Unlock()
		return
	}
	h.failure = &failure{rank, cause}
	watch := h.watch
	h.mu.Unlock()
	h.cancel(cause)
	if watch != nil {
		watch(rank, cause)
	}
}

func (h *hooks) describe() string {
	h.mu.Lock()
	state := h.state
	h.mu.Unlock()
	if state == nil {
		return ""
	}
	return state()
}

// A seenSet remembers texts, so that each is acted on one time.
type seenSet struct{ seen sync.Map }

func (o *seenSet) first(text string) bool {
	_, seen := o.seen.LoadOrStore(text, true)
	return !seen
}
