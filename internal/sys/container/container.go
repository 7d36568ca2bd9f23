// Package container holds generic collections. Once they have grown, they allocate nothing.
package container

// A Node links its item into one Queue. Items embed their nodes.
type Node[T any] struct {
	Prev, Next *Node[T]
	Item       *T
}

// A Queue is first in, first out, with removal from anywhere.
type Queue[T any] struct{ First, Last *Node[T] }

// Push adds n at the end.
func (q *Queue[T]) Push(n *Node[T]) {
	if q.Last == nil {
		q.First = n
	} else {
		n.Prev, q.Last.Next = q.Last, n
	}
	q.Last = n
}

// Remove removes a node that is here.
func (q *Queue[T]) Remove(n *Node[T]) {
	if n.Prev == nil {
		q.First = n.Next
	} else {
		n.Prev.Next = n.Next
	}
	if n.Next == nil {
		q.Last = n.Prev
	} else {
		n.Next.Prev = n.Prev
	}
	n.Prev, n.Next = nil, nil
}

// A Pool recycles items, each with a permanent id by which a peer or a request's Handle can name it.
type Pool[T any] struct {
	All  []*T // An id is an index here.
	free []uint64
}

// Get returns an item as it was at its Put, or a zero one.
func (p *Pool[T]) Get() (item *T, id uint64) {
	if last := len(p.free) - 1; last >= 0 {
		id, p.free = p.free[last], p.free[:last]
	} else {
		id, p.All = uint64(len(p.All)), append(p.All, new(T))
	}
	return p.All[id], id
}

// Put takes back an item.
func (p *Pool[T]) Put(id uint64) { p.free = append(p.free, id) }

// InUse returns how many items have not been put back.
func (p *Pool[T]) InUse() int { return len(p.All) - len(p.free) }

// Find returns nil for an id that the Pool has never given out.
func (p *Pool[T]) Find(id uint64) *T {
	if id >= uint64(len(p.All)) {
		return nil
	}
	return p.All[id]
}
