package datatype

import "reflect"

// bounds are a lower and an upper displacement in bytes.
type bounds struct{ lo, hi int }

func (b bounds) union(o bounds) bounds { return bounds{min(b.lo, o.lo), max(b.hi, o.hi)} }

// sweep returns the union of b and b moved by distance, which may be negative.
func (b bounds) sweep(c *checked, distance int) bounds {
	return b.union(b.shift(c, distance))
}

func (b bounds) shift(c *checked, distance int) bounds {
	return bounds{c.add(b.lo, distance), c.add(b.hi, distance)}
}

// A shape sums up what the MPI standard calls a type map. The zero shape is the empty map.
type shape struct {
	size      int
	data      bounds // They enclose the bytes, and are zero if there are none.
	marks     bounds // If marked, they are the lowest lb marker and the highest ub marker.
	marked    bool
	align     int
	kind      reflect.Kind
	signature signature
	first     int   // It is the displacement of the byte that is packed first.
	layout    *node // Its offsets are relative to that byte.
}

// repeat returns count copies of s, stride bytes apart.
func (s shape) repeat(c *checked, count, stride int) shape {
	if count == 0 {
		return shape{}
	}
	if count == 1 {
		return s
	}
	if s.marked {
		s.marks = s.marks.sweep(c, c.mul(count-1, stride))
	}
	if s.size > 0 {
		s.data = s.data.sweep(c, c.mul(count-1, stride))
		s.signature = s.signature.times(count)
		s.layout = newLoop(count, stride, s.size, s.layout)
		s.size = c.mul(count, s.size)
	}
	return s
}

func (s shape) shift(c *checked, distance int) shape {
	if s.marked {
		s.marks = s.marks.shift(c, distance)
	}
	if s.size > 0 {
		s.data = s.data.shift(c, distance)
		s.first = c.add(s.first, distance)
	}
	return s
}

// resize replaces all of s's markers.
func (s shape) resize(c *checked, lb, extent int) shape {
	s.marks, s.marked = bounds{lb, c.add(lb, extent)}, true
	return s
}

// extents returns the standard's lb and extent: from the markers if there are any, and otherwise
// from the data, padded to its alignment.
func (s shape) extents(c *checked) (lb, extent int) {
	span := c.add(s.data.hi, -s.data.lo)
	switch {
	case s.marked:
		return s.marks.lo, c.add(s.marks.hi, -s.marks.lo)
	case s.size == 0:
		return 0, 0
	}
	return s.data.lo, c.add(span, -span&(s.align-1))
}

// A sequence joins shapes one after another.
type sequence struct {
	sum    shape
	blocks blockList
}

func (q *sequence) append(c *checked, s shape) {
	sum := &q.sum
	if s.marked {
		if !sum.marked {
			sum.marks, sum.marked = s.marks, true
		}
		sum.marks = sum.marks.union(s.marks)
	}
	if s.size == 0 || c.overflow {
		return
	}
	if sum.size == 0 {
		sum.data, sum.first, sum.kind = s.data, s.first, s.kind
	}
	if sum.kind != s.kind {
		sum.kind = reflect.Struct
	}
	sum.size = c.add(sum.size, s.size)
	sum.data = sum.data.union(s.data)
	sum.align = max(sum.align, s.align)
	sum.signature = sum.signature.then(s.signature)
	q.blocks.append(s.first-sum.first, s.size, s.layout)
}

func (q *sequence) shape() shape {
	q.sum.layout = q.blocks.node()
	return q.sum
}
