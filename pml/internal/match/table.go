package match

import "math/bits"

// A Table holds a queue for each key in use. It is a hash table of its own, as inserting in a Go map
// and deleting from it would take as long as the rest of a small message's journey.
type Table[T any] struct {
	buckets []*Entry[T] // Each chains the oldest entries of its keys. Their count is a power of two, and at least keys.
	keys    int
}

// An Entry links its item into a table. Items embed their entries, so that allocates nothing.
type Entry[T any] struct {
	key          Key
	nextKey      *Entry[T] // It continues the bucket's chain, if this is the oldest of its key.
	older, newer *Entry[T] // The entries of one key form a circle.
	Item         *T
}

// Key returns what the entry was last pushed under.
func (e *Entry[T]) Key() Key { return e.key }

// Empty reports whether there is no entry.
func (t *Table[T]) Empty() bool { return t.keys == 0 }

// bucket keeps consecutive tags side by side, for as long a run as there are buckets. That spares a program that has
// thousands of them in use a cache miss for each, and all collisions.
func (t *Table[T]) bucket(k Key) int {
	const goldenRatio = 0x9e3779b97f4a7c15
	width := bits.TrailingZeros(uint(len(t.buckets))) & 63
	run := uint64(k>>width) * goldenRatio
	run = (run ^ run>>32) * goldenRatio // One round would leave the sources of one tag in clusters.
	return int(uint64(k)+bits.RotateLeft64(run, width)) & (len(t.buckets) - 1)
}

// link returns what points to the oldest entry of k, or the nil where that belongs.
func (t *Table[T]) link(k Key) **Entry[T] {
	link := &t.buckets[t.bucket(k)]
	for *link != nil && (*link).key != k {
		link = &(*link).nextKey
	}
	return link
}

// Oldest returns the first item under k, or nil.
func (t *Table[T]) Oldest(k Key) *T {
	if t.keys == 0 {
		return nil
	}
	if e := *t.link(k); e != nil {
		return e.Item
	}
	return nil
}

// Push adds e, as the newest under k.
func (t *Table[T]) Push(k Key, e *Entry[T]) {
	if t.keys == len(t.buckets) {
		t.grow()
	}
	e.key = k
	link := t.link(k)
	if oldest := *link; oldest != nil {
		newest := oldest.older
		e.older, e.newer, newest.newer, oldest.older = newest, oldest, e, e
		return
	}
	*link, e.older, e.newer = e, e, e
	t.keys++
}

func (t *Table[T]) grow() {
	old := t.buckets
	t.buckets = make([]*Entry[T], max(2*len(old), 8))
	for _, e := range old {
		for e != nil {
			bucket := &t.buckets[t.bucket(e.key)]
			next := e.nextKey
			e.nextKey, *bucket = *bucket, e
			e = next
		}
	}
}

// Remove removes an entry that is here.
func (t *Table[T]) Remove(e *Entry[T]) {
	if link := t.link(e.key); e.newer == e {
		*link = e.nextKey
		t.keys--
	} else {
		e.older.newer, e.newer.older = e.newer, e.older
		if *link == e {
			*link, e.newer.nextKey = e.newer, e.nextKey
		}
	}
	e.nextKey, e.older, e.newer = nil, nil, nil
}

// all yields every entry, in no order.
func (t *Table[T]) all(yield func(*Entry[T]) bool) {
	for _, oldest := range t.buckets {
		for ; oldest != nil; oldest = oldest.nextKey {
			for e, more := oldest, true; more; e, more = e.newer, e.newer != oldest {
				if !yield(e) {
					return
				}
			}
		}
	}
}
