package ob1

import (
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/job"
	"github.com/starling-mpi/starling/pml/internal/match"
)

// posted is one side of matching: the receives that no message has matched, in MPI's order.
type posted struct {
	// The oldest receives skip the table for as long as they all have one key, which is usual. They are
	// front[first:], but for gaps that Cancel has left. There is never a gap at first.
	front    []posting
	first    int
	frontKey match.Key

	table     match.Table[tabled]
	tabled    container.Pool[tabled]
	wildcards int    // This many receives in the table have a wildcard.
	order     uint64 // It numbers the receives in the table.
}

// A posting is a receive. Its request's Handle is its index in the front, or its id in the pool.
type posting struct {
	request *job.Request
	dst     datatype.Buffer
}

// A tabled is a receive that waits in the table, and not in the front.
type tabled struct {
	entry match.Entry[tabled]
	posting
	order uint64
}

func (p *posted) empty() bool { return len(p.front) == 0 && p.table.Empty() }

func (p *posted) add(k match.Key, r *job.Request, dst datatype.Buffer) {
	k = k.WithoutDigest()
	if !p.table.Empty() || len(p.front) > 0 && k != p.frontKey {
		p.addToTable(k, r, dst)
		return
	}
	if len(p.front) == cap(p.front) {
		p.makeRoom()
	}
	i := len(p.front)
	p.front, p.frontKey = p.front[:i+1], k
	p.front[i].request, p.front[i].dst, r.Handle = r, dst, uint64(i)
}

// makeRoom closes the gaps in the front, and leaves at least half of it free.
func (p *posted) makeRoom() {
	kept := p.front[:0]
	for _, receive := range p.front[p.first:] {
		if receive.request != nil {
			receive.request.Handle = uint64(len(kept))
			kept = append(kept, receive)
		}
	}
	clear(p.front[len(kept):])
	p.front, p.first = slices.Grow(kept, len(kept)+1), 0
}

func (p *posted) addToTable(k match.Key, r *job.Request, dst datatype.Buffer) {
	t, id := p.tabled.Get()
	p.order++
	t.entry.Item, t.request, t.dst, t.order, r.Handle = t, r, dst, p.order, id
	p.table.Push(k, &t.entry)
	if k.Pattern() != match.Exact {
		p.wildcards++
	}
}

// wants reports whether any receive matches a message.
func (p *posted) wants(k match.Key) bool {
	k = k.WithoutDigest()
	return len(p.front) > 0 && p.frontKey.Covers(k) || p.inTable(k) != nil
}

func (p *posted) inTable(k match.Key) *tabled {
	oldest := p.table.Oldest(k)
	for pattern := match.Exact + 1; p.wildcards > 0 && pattern < match.Patterns; pattern++ {
		if wild, ok := k.Under(pattern); ok {
			if t := p.table.Oldest(wild); t != nil && (oldest == nil || t.order < oldest.order) {
				oldest = t
			}
		}
	}
	return oldest
}

// take removes the oldest receive that matches a message. The request is nil if there is none.
func (p *posted) take(k match.Key) (r *job.Request, dst datatype.Buffer) {
	k = k.WithoutDigest()
	if len(p.front) > 0 && (p.frontKey == k || p.frontKey.Covers(k)) {
		r, dst = p.front[p.first].request, p.front[p.first].dst
		p.removeFromFront(p.first)
	} else if t := p.inTable(k); t != nil {
		r, dst = t.request, t.dst
		p.removeFromTable(t)
	}
	return r, dst
}

// from returns the receives that name a source.
func (p *posted) from(source int) (requests []*job.Request) {
	for _, receive := range p.front {
		if receive.request != nil && p.frontKey.Source() == source {
			requests = append(requests, receive.request)
		}
	}
	for _, t := range p.tabled.All {
		if t.request != nil && t.entry.Key().Source() == source {
			requests = append(requests, t.request)
		}
	}
	return requests
}

// withdraw removes a receive, and reports whether it was here.
func (p *posted) withdraw(r *job.Request) bool {
	if r.Handle < uint64(len(p.front)) && p.front[r.Handle].request == r {
		p.removeFromFront(int(r.Handle))
		return true
	}
	if t := p.tabled.Find(r.Handle); t != nil && t.request == r {
		p.removeFromTable(t)
		return true
	}
	return false
}

func (p *posted) removeFromFront(i int) {
	front, first := p.front, p.first
	for front[i] = (posting{}); first < len(front); first++ {
		if front[first].request != nil {
			p.first = first
			return
		}
	}
	p.front, p.first = p.front[:0], 0
}

func (p *posted) removeFromTable(t *tabled) {
	if t.entry.Key().Pattern() != match.Exact {
		p.wildcards--
	}
	p.table.Remove(&t.entry)
	p.tabled.Put(t.request.Handle)
	t.posting = posting{}
}
