package match

import (
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml"
)

// Probes holds the requests of pml.Watcher.Watch. A message finds them by its key, so its cost does
// not depend on how many wait.
type Probes struct {
	table Table[probe]
	pool  container.Pool[probe] // A request's Handle is an id here.
	order uint64
}

type probe struct {
	entry   Entry[probe]
	request *job.Request
	order   uint64
}

// Empty reports whether no probe waits.
func (p *Probes) Empty() bool { return p.table.Empty() }

// Add has r wait for a message that matches k. It uses r.Handle.
func (p *Probes) Add(k Key, r *job.Request) {
	w, id := p.pool.Get()
	p.order++
	w.entry.Item, w.request, w.order, r.Handle = w, r, p.order, id
	p.table.Push(k.WithoutDigest(), &w.entry)
}

// Cancel completes r with job.ErrCanceled if it waits here, and reports whether it did.
func (p *Probes) Cancel(r *job.Request) bool {
	w := p.pool.Find(r.Handle)
	if w == nil || w.request != r {
		return false
	}
	p.complete(w, job.ErrCanceled)
	return true
}

// Close completes all with job.ErrClosed.
func (p *Probes) Close() { p.Fail(pml.AnySource, job.ErrClosed) }

// Fail completes those that name a source with err. AnySource stands for all.
func (p *Probes) Fail(source int, err error) {
	for _, w := range p.pool.All {
		if w.request != nil && (source == pml.AnySource || source == w.entry.key.Source()) {
			p.complete(w, err)
		}
	}
}

func (p *Probes) complete(w *probe, err error) {
	r := w.request
	p.table.Remove(&w.entry)
	p.pool.Put(r.Handle)
	w.request = nil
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
