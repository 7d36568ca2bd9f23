// Package sizeclass recycles the memory of messages that wait for their receives. Sizes are rounded
// up by at most a third, so that a limit on that memory is mostly spent on data.
package sizeclass

import (
	"math/bits"
	"sync"
)

// Up to 256 bytes the classes are 32 apart. From there on, they are 4, 5 or 6 times a power of two.
// With 7, Go's allocator would add up to a seventh that no limit knows of.
const minShift, perDoubling = 5, 4

func shift(size int) int { return bits.Len(uint(size)|255) - 3 }

// Round returns the capacity that is allocated for size bytes.
func Round(size int) int {
	if size <= 8<<minShift {
		return (size + 1<<minShift - 1) &^ (1<<minShift - 1)
	}
	s := shift(size)
	units := (size + 1<<s - 1) >> s
	if units == 7 {
		units++
	}
	return units << s
}

func class(capacity int) int {
	s := shift(capacity)
	return (s-minShift)*perDoubling + capacity>>s
}

// A Pool keeps the most recent items for good, up to about this many bytes.
const maxKept, itemOverhead = 16 << 20, 256

// A Pool holds spare items by their capacity, which is a result of Round. It is not safe for
// concurrent use.
//
// Items beyond maxKept stay until the collector runs. Were they dropped at once, a second flood
// would take new memory beside the garbage of the first.
type Pool[T any] struct {
	classes []*spares[T]
	kept    int
}

type spares[T any] struct {
	kept    []T
	surplus sync.Pool
}

func (p *Pool[T]) of(capacity int) *spares[T] {
	i := class(capacity)
	for i >= len(p.classes) {
		p.classes = append(p.classes, new(spares[T]))
	}
	return p.classes[i]
}

// Get reports whether there is a spare item.
func (p *Pool[T]) Get(capacity int) (item T, ok bool) {
	s := p.of(capacity)
	last := len(s.kept) - 1
	if last < 0 {
		item, ok = s.surplus.Get().(T)
		return item, ok
	}
	item, s.kept[last] = s.kept[last], item
	s.kept = s.kept[:last]
	p.kept -= itemOverhead + capacity
	return item, true
}

// Put adds an item.
func (p *Pool[T]) Put(capacity int, item T) {
	s := p.of(capacity)
	if p.kept >= maxKept {
		s.surplus.Put(item)
		return
	}
	s.kept = append(s.kept, item)
	p.kept += itemOverhead + capacity
}
