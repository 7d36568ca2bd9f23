package protocol

import "sync"

// A Queue passes values to one receiver and never blocks a sender. Its users bound what they send.
type Queue[T any] struct {
	ready chan struct{}

	mu     sync.Mutex
	items  []T
	closed bool
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{ready: make(chan struct{}, 1)} }

// Put adds an item, unless the queue is closed.
func (q *Queue[T]) Put(item T) {
	q.mu.Lock()
	if !q.closed {
		q.items = append(q.items, item)
	}
	q.mu.Unlock()
	q.wake()
}

// Close ends the queue after the items that it holds.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.wake()
}

func (q *Queue[T]) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Ready delivers when Take may have news.
func (q *Queue[T]) Ready() <-chan struct{} { return q.ready }

// Take removes all items, and reports whether more can follow.
func (q *Queue[T]) Take() (items []T, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items, !q.closed
}

// All yields items as they come, until the queue is closed.
func (q *Queue[T]) All(yield func(T) bool) {
	for open := true; open; {
		<-q.ready
		var items []T
		items, open = q.Take()
		for _, item := range items {
			if !yield(item) {
				return
			}
		}
	}
}
