package ob1

// A table holds a queue for each key in use. It is a hash table of its own, as inserting in a Go map
// and deleting from it would take as long as the rest of a small message's journey.
type table[T any] struct {
	buckets []*entry[T] // a power of two, no fewer than keys; each chains the oldest entries of its keys
	keys    int
}

// An entry links its item into a table. Items embed their entries, so that allocates nothing.
type entry[T any] struct {
	key          key
	nextKey      *entry[T] // in the bucket, if this is the oldest of its key
	older, newer *entry[T] // in a circle
	item         *T
}

// bucket keeps consecutive tags side by side, which spares a program that has thousands of them in use
// a cache miss for each.
func (t *table[T]) bucket(k key) int {
	const goldenRatio = 0x9e3779b97f4a7c15
	h := uint64(k>>8) * goldenRatio
	return int(uint64(k)+h>>32^h>>48) & (len(t.buckets) - 1)
}

// link returns what points to the oldest entry of k, or the nil where that belongs.
func (t *table[T]) link(k key) **entry[T] {
	link := &t.buckets[t.bucket(k)]
	for *link != nil && (*link).key != k {
		link = &(*link).nextKey
	}
	return link
}

// oldest returns the first item under k, or nil.
func (t *table[T]) oldest(k key) *T {
	if t.keys == 0 {
		return nil
	}
	if e := *t.link(k); e != nil {
		return e.item
	}
	return nil
}

func (t *table[T]) push(k key, e *entry[T]) {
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

func (t *table[T]) grow() {
	old := t.buckets
	t.buckets = make([]*entry[T], max(2*len(old), 8))
	for _, e := range old {
		for e != nil {
			bucket := &t.buckets[t.bucket(e.key)]
			next := e.nextKey
			e.nextKey, *bucket = *bucket, e
			e = next
		}
	}
}

func (t *table[T]) remove(e *entry[T]) {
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
func (t *table[T]) all(yield func(*entry[T]) bool) {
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
