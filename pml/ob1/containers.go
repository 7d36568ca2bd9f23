package ob1

// A node links its item into one queue. Items embed their nodes, so queuing allocates nothing.
type node[T any] struct {
	prev, next *node[T]
	item       *T
}

// A queue is first in, first out, with removal from anywhere.
type queue[T any] struct{ first, last *node[T] }

func (q *queue[T]) push(n *node[T]) {
	if q.last == nil {
		q.first = n
	} else {
		n.prev, q.last.next = q.last, n
	}
	q.last = n
}

func (q *queue[T]) remove(n *node[T]) {
	if n.prev == nil {
		q.first = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		q.last = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.prev, n.next = nil, nil
}

// A pool recycles items, each with an id for good that peers can name it by.
type pool[T any] struct {
	all  []*T
	free []uint64
}

// get returns an item as put left it, or a zero one.
func (p *pool[T]) get() (item *T, id uint64) {
	last := len(p.free) - 1
	if last < 0 {
		p.all = append(p.all, new(T))
		return p.all[len(p.all)-1], uint64(len(p.all) - 1)
	}
	id, p.free = p.free[last], p.free[:last]
	return p.all[id], id
}

func (p *pool[T]) put(id uint64) { p.free = append(p.free, id) }

func (p *pool[T]) inUse() int { return len(p.all) - len(p.free) }

// find returns nil for an id that the pool never gave out.
func (p *pool[T]) find(id uint64) *T {
	if id >= uint64(len(p.all)) {
		return nil
	}
	return p.all[id]
}

// A table holds a queue for each key in use. It is a hash table with linear probing, as inserting
// in a Go map and deleting from it would take as long as the rest of a small message's journey.
type table[T any] struct {
	slots []slot[T] // a power of two, at most half of them used
	used  int
}

type slot[T any] struct {
	key key
	queue[T]
}

func (t *table[T]) home(k key) int {
	const goldenRatio = 0x9e3779b97f4a7c15
	h := uint64(k) * goldenRatio
	return int(h>>32^h>>48) & (len(t.slots) - 1)
}

// position returns the slot that holds k, or the free one where it belongs.
func (t *table[T]) position(k key) int {
	i := t.home(k)
	for t.slots[i].first != nil && t.slots[i].key != k {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

// oldest returns the first item under k, or nil.
func (t *table[T]) oldest(k key) *T {
	if t.used == 0 {
		return nil
	}
	if n := t.slots[t.position(k)].first; n != nil {
		return n.item
	}
	return nil
}

func (t *table[T]) push(k key, n *node[T]) {
	if 2*t.used >= len(t.slots) {
		t.grow()
	}
	s := &t.slots[t.position(k)]
	if s.first == nil {
		s.key = k
		t.used++
	}
	s.push(n)
}

func (t *table[T]) grow() {
	old := t.slots
	t.slots = make([]slot[T], max(2*len(old), 4))
	for _, s := range old {
		if s.first != nil {
			t.slots[t.position(s.key)] = s
		}
	}
}

func (t *table[T]) remove(k key, n *node[T]) {
	gap := t.position(k)
	if t.slots[gap].remove(n); t.slots[gap].first != nil {
		return
	}
	t.used--
	// Move back each later key that the gap would cut off from its home.
	mask := len(t.slots) - 1
	for i := (gap + 1) & mask; t.slots[i].first != nil; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].key))&mask >= (i-gap)&mask {
			t.slots[gap], t.slots[i] = t.slots[i], slot[T]{}
			gap = i
		}
	}
}

// items returns everything in the table, in no order.
func (t *table[T]) items() (items []*T) {
	for _, s := range t.slots {
		for n := s.first; n != nil; n = n.next {
			items = append(items, n.item)
		}
	}
	return items
}
