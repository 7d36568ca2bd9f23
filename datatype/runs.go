package datatype

import (
	"iter"
	"sort"
)

// A Run is a part of a packed stream that lies in Count pieces of equal length, at even distances.
type Run struct {
	Offset int // It is the displacement of the first piece.
	Length int // It counts the bytes of one piece, and is at least 1.
	Count  int // It is at least 1.
	Stride int // It is the distance from one piece to the next, and is at least Length.
}

// Runs yields where size bytes of one element's packed stream lie, from byte skip on, in the stream's order. It stops
// at the end of the element. It keeps no list, and finds its start without visiting what is skipped.
func (t *Type) Runs(skip, size int) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		if t.Err() == nil && skip >= 0 && skip < t.size && size > 0 {
			runVisitor(yield).node(t.layout, t.first, skip, skip+min(size, t.size-skip))
		}
	}
}

// The methods of a runVisitor take a node whose first byte is at a displacement, and the part of its stream from
// skip to end, which is not empty. They report whether to go on.
type runVisitor func(Run) bool

func (visit runVisitor) node(n *node, at, skip, end int) bool {
	switch {
	case n == nil:
		return visit(Run{at + skip, end - skip, 1, end - skip})
	case n.count > 0:
		return visit.loop(n, at, skip, end)
	case n.words != nil:
		return visit.table(n, at, skip, end)
	}
	return visit.list(n.blocks, at, skip, end)
}

func (visit runVisitor) loop(n *node, at, skip, end int) bool {
	for i := skip / n.unit; skip < end; skip = i * n.unit {
		start := i * n.unit
		if n.child == nil && n.stride > n.unit && skip == start && end-start >= n.unit {
			whole := (end - start) / n.unit
			if !visit(Run{at + i*n.stride, n.unit, whole, n.stride}) {
				return false
			}
			i += whole
			continue
		}
		if !visit.node(n.child, at+i*n.stride, skip-start, min(end-start, n.unit)) {
			return false
		}
		i++
	}
	return true
}

// table joins the words that follow each other in memory.
func (visit runVisitor) table(n *node, at, skip, end int) bool {
	for i := skip / n.unit; skip < end; skip = i * n.unit {
		first := i
		for i++; i*n.unit < end && int(n.words[i])-int(n.words[i-1]) == n.unit; {
			i++
		}
		start := first * n.unit
		if !visit.node(nil, at+int(n.words[first]), skip-start, min(end, i*n.unit)-start) {
			return false
		}
	}
	return true
}

func (visit runVisitor) list(blocks []block, at, skip, end int) bool {
	i, start := sort.Search(len(blocks), func(i int) bool { return blocks[i].end > skip }), 0
	if i > 0 {
		start = blocks[i-1].end
	}
	for ; start < end; i++ {
		b := blocks[i]
		if !visit.node(b.child, at+b.offset, max(skip-start, 0), min(end, b.end)-start) {
			return false
		}
		start = b.end
	}
	return true
}
