package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/internal/debug/check"
	"github.com/starling-mpi/starling/job"
)

// An audit is what mpi_check keeps for a rank. The engine's lock guards it.
type audit struct {
	messages *check.Messages
	started  []Request // It holds non-blocking calls and claimed messages, some of which have finished.
}

func (a *audit) track(r Request) {
	if len(a.started) == cap(a.started) {
		a.dropFinished()
		a.started = slices.Grow(a.started, len(a.started)) // Spare room makes this rare.
	}
	a.started = append(a.started, r)
}

func (a *audit) dropFinished() {
	a.started = slices.DeleteFunc(a.started, func(r Request) bool { return !r.pending() })
}

// findLeftUndone is collective, once all ranks are in Finalize. It notes what this rank has left undone.
func (s *Session) findLeftUndone() error {
	if s.audit == nil {
		return nil
	}
	if err := s.finalizeComm.queue.RunFunc(coll.Custom, "Finalize", s.audit.messages.Flush); err != nil {
		return err
	}
	s.engine.Lock()
	defer s.engine.Unlock()
	if err := s.engine.Err(); err != nil {
		return err
	}
	var items []string
	for _, text := range s.unmatched(true) {
		items = append(items, "never received: "+text)
	}
	s.audit.dropFinished()
	for _, r := range s.audit.started[:min(len(s.audit.started), maxListed)] {
		items = append(items, "unfinished: "+s.nameCall(r.request.Call))
	}
	if more := len(s.audit.started) - maxListed; more > 0 {
		items = append(items, fmt.Sprintf("unfinished: %d more", more))
	}
	if len(items) > 0 {
		s.leftUndone = fmt.Errorf("%w: mpi_check finds work left undone; receive every message and Wait for every request:\n  %s",
			job.ErrMismatch, strings.Join(items, "\n  "))
	}
	return nil
}

// probeEach visits the oldest unmatched message from each rank. It needs the engine's lock.
func (c *Comm) probeEach(visit func(job.Status)) {
	r := c.engine.NewRequest()
	defer c.engine.Discard(r)
	if !c.unwrapped.Probe(r, AnySource, AnyTag, false) {
		return
	}
	for rank := range c.remote.processes {
		if c.unwrapped.Probe(r, rank, AnyTag, false) {
			visit(r.Status)
		}
	}
}
