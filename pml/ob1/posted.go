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
	// The oldest receives skip the table for as long as they are few or all have one key, which is usual. They are
	// front[first:], but for the gaps of those that have left. There is never a gap at first.
	front []posting
	first int
	mixed bool // The front may have several keys, and so has maxMixed places at most.

	table     match.Table[tabled]
	tabled    container.Pool[tabled]
	wildcards int    // This many receives in the table have a wildcard.
	order     uint64 // It numbers the receives in the table.
}

// A search of so many receives is quicker than the table.
const maxMixed = 8

// A posting is a receive in the front. Its request's Handle is its index there.
type posting struct {
	key     match.Key
	request *job.Request
	dst     datatype.Buffer
}

// A tabled is a receive in the table. Its request's Handle is its id in the pool.
type tabled struct {
	entry   match.Entry[tabled]
	request *job.Request
	dst     datatype.Buffer
	order   uint64
}

func (p *posted) empty() bool { return len(p.front) == 0 && p.table.Empty() }

func (p *posted) add(k match.Key, r *job.Request, dst datatype.Buffer) {
	k = k.WithoutDigest()
	if !p.table.Empty() || len(p.front) > 0 && (p.mixed || k != p.front[p.first].key) && !p.mix() {
		p.addToTable(k, r, dst)
		return
	}
	if len(p.front) == cap(p.front) {
		p.makeRoom()
	}
	i := len(p.front)
	p.front = p.front[:i+1]
	receive := &p.front[i]
	receive.key, receive.request, receive.dst, r.Handle = k, r, dst, uint64(i)
}

// mix reports whether the front can take one more receive with any key. If not, and it is mixed already, it moves to
// the table, so that messages need not search both.
func (p *posted) mix() bool {
	if len(p.front) < maxMixed {
		p.mixed = true
		return true
	}
	for p.mixed {
		receive := p.front[p.first]
		p.removeFromFront(p.first)
		p.addToTable(receive.key, receive.request, receive.dst)
	}
	return false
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
	return p.inFront(k) >= 0 || p.inTable(k) != nil
}

// inFront returns the index of the oldest receive there that matches a message, or -1.
func (p *posted) inFront(k match.Key) int {
	for i := p.first; i < len(p.front); i++ {
		if receive := &p.front[i]; receive.request != nil && (receive.key == k || receive.key.Covers(k)) {
			return i
		} else if !p.mixed {
			break
		}
	}
	return -1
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
	if i := p.inFront(k); i >= 0 {
		r, dst = p.front[i].request, p.front[i].dst
		p.removeFromFront(i)
	} else if t := p.inTable(k); t != nil {
		r, dst = t.request, t.dst
		p.removeFromTable(t)
	}
	return r, dst
}

// from returns the receives that name a source.
func (p *posted) from(source int) (requests []*job.Request) {
	for _, receive := range p.front {
		if receive.request != nil && receive.key.Source() == source {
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
	p.front, p.first, p.mixed = p.front[:0], 0, false
}

func (p *posted) removeFromTable(t *tabled) {
	if t.entry.Key().Pattern() != match.Exact {
		p.wildcards--
	}
	p.table.Remove(&t.entry)
	p.tabled.Put(t.request.Handle)
	t.request, t.dst = nil, datatype.Buffer{}
}
