package match

import (
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Probes holds the requests of pml.Watcher.Watch. A message finds them by its key, so its cost does
// not depend on how many wait.
type Probes struct {
	table Table[probe]
	all   []*probe // A request's Handle is an index here.
	idle  []*probe
	order uint64
}

type probe struct {
	entry         Entry[probe]
	request       *job.Request
	handle, order uint64
}

// Empty reports whether no probe waits.
func (p *Probes) Empty() bool { return p.table.Empty() }

// Add has r wait for a message that matches k. It uses r.Handle.
func (p *Probes) Add(k Key, r *job.Request) {
	if len(p.idle) == 0 {
		w := &probe{handle: uint64(len(p.all))}
		w.entry.Item = w
		p.all, p.idle = append(p.all, w), append(p.idle, w)
	}
	last := len(p.idle) - 1
	w := p.idle[last]
	p.idle = p.idle[:last]
	p.order++
	w.request, w.order, r.Handle = r, p.order, w.handle
	p.table.Push(k.WithoutDigest(), &w.entry)
}

// Cancel completes r with job.ErrCanceled if it waits here, and reports whether it did.
func (p *Probes) Cancel(r *job.Request) bool {
	if r.Handle >= uint64(len(p.all)) || p.all[r.Handle].request != r {
		return false
	}
	p.complete(p.all[r.Handle], job.ErrCanceled)
	return true
}

// Close completes all with job.ErrClosed.
func (p *Probes) Close() { p.Fail(pml.AnySource, job.ErrClosed) }

// Fail completes those that name a source with err. AnySource stands for all.
func (p *Probes) Fail(source int, err error) {
	for _, w := range p.all {
		if w.request != nil && (source == pml.AnySource || source == w.entry.key.Source()) {
			p.complete(w, err)
		}
	}
}

func (p *Probes) complete(w *probe, err error) {
	r := w.request
	p.table.Remove(&w.entry)
	w.request, p.idle = nil, append(p.idle, w)
	r.Complete(err)
}

// oldest returns the first probe that matches a message, or nil.
func (p *Probes) oldest(message Key) (oldest *probe) {
	for pattern := range Pattern(Patterns) {
		if k, ok := message.WithoutDigest().Under(pattern); ok {
			if w := p.table.Oldest(k); w != nil && (oldest == nil || w.order < oldest.order) {
				oldest = w
			}
		}
	}
	return oldest
}

// Announce completes the probes that match a message which has just been added, oldest first,
// until one of them has claimed it. No older message has its key, or they would not be waiting.
func (u *Unexpected[T]) Announce(k Key, p *Probes) {
	for w := p.oldest(k); w != nil && u.Find(k) != nil; w = p.oldest(k) {
		p.complete(w, nil)
	}
}
