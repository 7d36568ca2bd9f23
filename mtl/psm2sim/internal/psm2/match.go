package psm2

import (
	"math"
	"slices"
)

// A word is a Tag and then a rank, so that one mask selects both.
type word [4]uint32

func (w word) and(mask word) word {
	return word{w[0] & mask[0], w[1] & mask[1], w[2] & mask[2], w[3] & mask[3]}
}

func wordOf(tag Tag, rank int) word { return word{tag[0], tag[1], tag[2], uint32(rank)} }

// words returns what a message's word, under mask, must equal.
func (m Match) words() (key, mask word) {
	key, mask = wordOf(m.Tag, 0), wordOf(m.Selector, 0)
	if m.Peer != nil {
		key[3], mask[3] = uint32(m.Peer.rank), math.MaxUint32
	}
	return key.and(mask), mask
}

const (
	// maxIndexes is how many masks get a hash table of the unexpected messages. MPI needs seven. Any
	// further ones search from the oldest message on.
	maxIndexes = 7
	// mainList is the one of a Request's links that serves whichever queue its state puts it in. The
	// others belong to the indexes.
	mainList = maxIndexes
)

type neighbors struct{ prev, next *Request }

// A requestList is linked through one of its members' links, which each method is told.
type requestList struct{ first, last *Request }

func (l *requestList) push(r *Request, via int) {
	r.links[via] = neighbors{prev: l.last}
	if l.first == nil {
		l.first = r
	} else {
		l.last.links[via].next = r
	}
	l.last = r
}

func (l *requestList) remove(r *Request, via int) {
	n := r.links[via]
	if r == l.first {
		l.first = n.next
	} else {
		n.prev.links[via].next = n.next
	}
	if r == l.last {
		l.last = n.prev
	} else {
		n.next.links[via].prev = n.prev
	}
}

// A table holds requests by their keys under one mask, oldest first.
type table struct {
	mask    word
	via     int
	buckets map[word]requestList
	upTo    uint64 // An index holds the messages up to this order.
}

func newTable(mask word, via int) *table {
	return &table{mask: mask, via: via, buckets: map[word]requestList{}}
}

func findTable(tables []*table, mask word) *table {
	for _, t := range tables {
		if t.mask == mask {
			return t
		}
	}
	return nil
}

func (t *table) oldest(key word) *Request { return t.buckets[key.and(t.mask)].first }

func (t *table) add(r *Request) {
	key := r.key.and(t.mask)
	bucket := t.buckets[key]
	bucket.push(r, t.via)
	t.buckets[key] = bucket
}

func (t *table) remove(r *Request) {
	key := r.key.and(t.mask)
	bucket := t.buckets[key]
	if bucket.remove(r, t.via); bucket.first == nil {
		delete(t.buckets, key)
	} else {
		t.buckets[key] = bucket
	}
}

// postedReceives has a table for each mask in use. A message looks in all of them.
type postedReceives struct {
	tables []*table
	count  uint64
}

func (p *postedReceives) add(r *Request) {
	t := findTable(p.tables, r.mask)
	if t == nil {
		if len(p.tables) >= maxIndexes {
			p.tables = slices.DeleteFunc(p.tables, func(t *table) bool { return len(t.buckets) == 0 })
		}
		t = newTable(r.mask, mainList)
		p.tables = append(p.tables, t)
	}
	p.count++
	r.order = p.count
	t.add(r)
}

func (p *postedReceives) remove(r *Request) { findTable(p.tables, r.mask).remove(r) }

// find returns the oldest receive that takes a message, or nil.
func (p *postedReceives) find(message word) (oldest *Request) {
	for _, t := range p.tables {
		if r := t.oldest(message); r != nil && (oldest == nil || r.order < oldest.order) {
			oldest = r
		}
	}
	return oldest
}

// unexpectedMessages keeps them in order of arrival. An index catches up only when a search needs
// it, so messages that are received in that order are never hashed.
type unexpectedMessages struct {
	all     requestList
	indexes []*table
	count   uint64
}

func (u *unexpectedMessages) add(r *Request) {
	u.count++
	r.order = u.count
	u.all.push(r, mainList)
}

func (u *unexpectedMessages) remove(r *Request) {
	u.all.remove(r, mainList)
	for _, index := range u.indexes {
		if r.order <= index.upTo {
			index.remove(r)
		}
	}
}

// find returns the oldest message that a receive takes, or nil.
func (u *unexpectedMessages) find(key, mask word) *Request {
	r := u.all.first
	if r == nil || r.key.and(mask) == key {
		return r
	}
	if index := u.index(mask); index != nil {
		u.catchUp(index)
		return index.oldest(key)
	}
	for r != nil && r.key.and(mask) != key {
		r = r.links[mainList].next
	}
	return r
}

// index returns nil if all indexes are taken by other masks.
func (u *unexpectedMessages) index(mask word) *table {
	index := findTable(u.indexes, mask)
	if index == nil && len(u.indexes) < maxIndexes {
		index = newTable(mask, len(u.indexes))
		u.indexes = append(u.indexes, index)
	}
	return index
}

func (u *unexpectedMessages) catchUp(index *table) {
	var missing *Request
	for r := u.all.last; r != nil && r.order > index.upTo; r = r.links[mainList].prev {
		missing = r
	}
	for ; missing != nil; missing = missing.links[mainList].next {
		index.add(missing)
	}
	index.upTo = u.count
}
