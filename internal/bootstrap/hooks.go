package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/starling-mpi/starling/internal/sys/container"
)

// This file holds what the components' supervisors share.

// Hooks holds what a rank has registered with Watch and Describe, and the job's failure.
type Hooks struct {
	Failed context.Context // It ends with the failure as its cause.
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	culprit int
	watch   func(rank int, cause error)
	state   func() string
}

// NewHooks returns those of a job that has not failed.
func NewHooks() *Hooks {
	h := &Hooks{}
	h.Failed, h.cancel = context.WithCancelCause(context.Background())
	return h
}

// Watch implements Supervisor.
func (h *Hooks) Watch(failed func(rank int, cause error)) {
	h.mu.Lock()
	h.watch = failed
	rank, cause := h.culprit, context.Cause(h.Failed)
	h.mu.Unlock()
	if cause != nil {
		failed(rank, cause)
	}
}

// Describe implements Supervisor.
func (h *Hooks) Describe(state func() string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state = state
}

// Fail records the job's failure and tells the watcher, unless a failure is known already.
func (h *Hooks) Fail(rank int, cause error) {
	h.mu.Lock()
	if h.Failed.Err() != nil {
		h.mu.Unlock()
		return
	}
	h.culprit = rank
	h.cancel(cause)
	watch := h.watch
	h.mu.Unlock()
	if watch != nil {
		watch(rank, cause)
	}
}

// OrFailure replaces an error with the job's failure, if one is known.
func (h *Hooks) OrFailure(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(h.Failed), err)
}

// State returns what the rank says of itself.
func (h *Hooks) State() string {
	h.mu.Lock()
	state := h.state
	h.mu.Unlock()
	if state == nil {
		return ""
	}
	return state()
}

// Seen remembers texts, so that each is acted on one time.
type Seen struct {
	seen container.SyncMap[string, bool]
}

// First reports whether text is new.
func (s *Seen) First(text string) bool {
	_, seen := s.seen.LoadOrStore(text, true)
	return !seen
}

// An AbortError says that a rank has aborted the job. It is the cause that Watch gets in a job of goroutines.
type AbortError struct {
	Rank, Status int
	Why          string
}

func (e *AbortError) Error() string {
	text := fmt.Sprintf("rank %d aborted the job with status %d", e.Rank, e.Status)
	if e.Why != "" {
		text += ": " + e.Why
	}
	return text
}

// Show writes a line for the user.
func Show(w io.Writer, text string) { fmt.Fprintf(w, "starling: %s\n", text) }
