package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/starling-mpi/starling/internal/debug/check"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// maxListed bounds the waits, and the kinds of message, that a rank lists.
const maxListed = 64

// describe is this rank's part of the report on a job that hangs.
func (s *Session) describe() string {
	var state hang.State
	s.engine.Locate()
	s.engine.Inspect(func(seen job.Inspection) {
		state.Activity, state.Quiet = seen.Activity, s.watchdog.quietFor(seen.Activity)
		if err := s.engine.Err(); err != nil {
			state.Lines = append(state.Lines, hang.Notef("has left the job: %v", err))
			return
		}
		waits := seen.Waits()
		state.AtWork = slices.ContainsFunc(waits, hasDeadline)
		state.Lines = s.waitLines(s.watchdog.withFinalize(waits))
		for _, text := range s.unmatched(false) {
			state.Lines = append(state.Lines, hang.Notef("no receive matches %s", text))
		}
	})
	// Ranks that share a process leave the look at its goroutines to whoever runs them.
	if !state.AtWork && s.engine.Oversubscription() != job.AmongGoroutines {
		state.AtWork = hang.BusiestGoroutine() == hang.Working
	}
	return state.Encode()
}

func (s *Session) waitLines(waits []job.Wait) (lines []hang.Line) {
	if len(waits) == 0 {
		return []hang.Line{hang.Notef("waits in no MPI call")}
	}
	for _, w := range waits {
		line, verb := hang.Line{Kind: hang.Blocked, For: w.For, Site: hang.Site(w.Stack)}, "waits in "
		if w.Watched {
			line.Kind, verb = hang.Watched, "has a Done channel for "
		} else if len(w.Awaited) > 1 {
			verb = "waits in WaitAny for "
		}
		for _, a := range w.Awaited {
			line.Text, line.Peer = verb+s.nameCall(a.Call), hang.NoRank
			if c := s.comms[a.Call.Context]; c != nil && a.Call.Direction != job.NoPeer && c.remote.has(a.Call.Peer) && len(w.Awaited) == 1 {
				line.Peer = c.remote.processes[a.Call.Peer]
			}
			lines = append(lines, line)
		}
	}
	slices.SortFunc(lines, func(a, b hang.Line) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Text, b.Text), cmp.Compare(a.Site, b.Site), cmp.Compare(b.For, a.For))
	})
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed], hang.Notef("has %d more waits", more))
	}
	return lines
}

// nameCall needs the engine's lock.
func (s *Session) nameCall(call job.Call) string {
	name := cmp.Or(call.Name, "the library")
	switch c := s.comms[call.Context]; {
	case call.Context == 0 && call.Direction != job.NoPeer && call.Peer != AnySource:
		return fmt.Sprintf("%s on a window of rank %d", name, call.Peer)
	case call.Context == 0 || c == s.finalizeComm:
		return name
	case c != nil && call.Direction != job.NoPeer && pml.IsCollectiveTag(call.Tag):
		if root, ok := c.queue.Root(call.Tag); ok {
			return fmt.Sprintf("%s on %s, with root %d", name, c.name(), root)
		}
		fallthrough
	case call.Direction == job.NoPeer || isCollectiveStep(call):
		return name + " on " + c.name()
	default:
		return name + route(call) + ", on " + c.name() + c.aboutMember(call.Peer)
	}
}

func isCollectiveStep(call job.Call) bool {
	return call.Direction != job.NoPeer && call.Tag < 0 && call.Tag != AnyTag
}

// name is the same on all members. c is nil if it has been freed.
func (c *Comm) name() string {
	if c == nil {
		return "a freed communicator"
	}
	if c == c.session.world {
		return "the world"
	}
	return fmt.Sprintf("communicator %s (from %s, size %d)", c.id, c.origin, c.local.size())
}

func (c *Comm) aboutMember(rank int) string {
	if c == nil || !c.remote.has(rank) || c.remote.processes[rank] == rank {
		return ""
	}
	return fmt.Sprintf(", whose %d is rank %d", rank, c.remote.processes[rank])
}

// unmatched lists the user's messages that have arrived and wait for a receive. It needs the
// engine's lock. A layer that cannot list them is probed for the oldest from each rank, if allowed.
func (s *Session) unmatched(mayProbe bool) (texts []string) {
	for _, label := range slices.Sorted(maps.Keys(s.comms)) {
		c, counts, others := s.comms[label], map[job.Status]int{}, 0
		c.eachUnmatched(mayProbe, func(m job.Status) {
			if counts[m] > 0 || len(texts)+len(counts) < maxListed {
				counts[m]++
			} else {
				others++
			}
		})
		for _, m := range slices.SortedFunc(maps.Keys(counts), compareMessages) {
			texts = append(texts, fmt.Sprintf("%s of %d bytes from %d, tag %d, on %s%s",
				messages(counts[m]), m.Bytes, m.Source, m.Tag, c.name(), c.aboutMember(m.Source)))
		}
		if others > 0 && len(texts) <= maxListed {
			texts = append(texts, fmt.Sprintf("%s besides, on %s", messages(others), c.name()))
		}
	}
	return texts
}

func (c *Comm) eachUnmatched(mayProbe bool, visit func(job.Status)) {
	asSent := func(m job.Status) {
		if c.session.audit != nil {
			m.Bytes = check.Payload(m.Bytes)
		}
		if m.Tag >= 0 {
			visit(m)
		}
	}
	if lister, ok := c.unwrapped.(pml.Lister); ok {
		lister.Unmatched(asSent)
	} else if mayProbe {
		c.probeEach(asSent)
	}
}

func compareMessages(a, b job.Status) int {
	return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Bytes, b.Bytes))
}

func messages(n int) string {
	if n == 1 {
		return "a message"
	}
	return fmt.Sprintf("%d messages", n)
}
