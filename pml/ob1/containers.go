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

// A pool recycles items, each with a permanent id by which peers can name it.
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
