package am

import (
	"maps"
	"slices"

	"github.com/starling-mpi/starling/job"
)

// noteLosses has the inbox take what each newly lost peer had sent. It asks for that peer's batches alone,
// until the messaging layer says that there are no more.
func (m *Module) noteLosses() {
	for _, loss := range m.engine.Losses()[m.losses:] {
		if rank := slices.Index(m.processes, loss.Process); rank >= 0 {
			m.dying = append(m.dying, rank)
			for _, w := range m.windows {
				w.loseMember(rank)
			}
		}
	}
	m.losses = len(m.engine.Losses())
	if in := &m.inbox; !in.ready() && in.detached.kind == 0 {
		m.context.Cancel(in.receive)
	}
}

// loseMember frees the accumulate locks that a dead rank holds, which would otherwise hold up the inbox.
func (w *Window) loseMember(rank int) {
	if i := slices.Index(w.members, rank); i >= 0 {
		for _, part := range w.parts {
			if part != nil {
				part.accumulateLock.CompareAndSwap(holder(i), 0)
			}
		}
	}
}

// lose ends the stream of a dead peer, and fails whatever waits for it.
func (p *peer) lose(err error) {
	m := p.module
	p.lost = err
	m.dying = slices.DeleteFunc(m.dying, func(rank int) bool { return rank == p.rank })
	for _, reply := range p.pending[p.replied:] {
		if reply.request != nil {
			reply.request.Complete(err)
		}
	}
	for _, w := range p.waiters {
		w.request.Complete(err)
	}
	p.pending, p.replied, p.waiters = nil, 0, nil
	maps.DeleteFunc(m.lockers, func(_ uint64, granted *job.Request) bool {
		if granted.Call.Peer != m.processes[p.rank] {
			return false
		}
		granted.Complete(err)
		return true
	})
	for _, w := range m.windows {
		if slices.Contains(w.members, p.rank) {
			w.lockers = slices.DeleteFunc(w.lockers, func(l locker) bool { return l.peer == p })
			w.memberLost = true
			w.serveLockers()
		}
	}
}
