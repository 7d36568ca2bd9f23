package datatype

import "math"

// A node says where the bytes of a packed stream lie in memory, relative to the first of them.
// Every offset in a node therefore names a byte of data, which keeps pointers inside their slice.
//
// A node is a loop, a list or a table. The nil node is one run of bytes, whose length its parent
// knows.
type node struct {
	// A loop has count children of unit packed bytes each, stride bytes apart.
	count, stride, unit int
	child               *node

	// A list has two blocks or more.
	blocks []block

	// A table has the offset of each word of unit bytes. It replaces a long list of short runs,
	// whose varying lengths would cost a mispredicted branch each.
	words []int32

	runs  int    // It counts all the runs of bytes under the node.
	reach bounds // All the node's bytes lie within it.
}

// A block is one part of a list.
type block struct {
	offset int // It is the block's place in memory.
	end    int // In the list's packed stream, the block runs from the previous block's end to here.
	child  *node
}

// maxSplice is the longest list that is copied into its parent, where its runs can merge with
// their neighbours. Longer ones are shared, so that building stays linear in the arguments.
const maxSplice = 8

// maxWordsPerRun is the mean length of run up to which a table is no larger than its list.
const maxWordsPerRun = 6

func (n *node) runCount() int {
	if n == nil {
		return 1
	}
	return n.runs
}

func (n *node) reachOf(size int) bounds {
	if n == nil {
		return bounds{0, size}
	}
	return n.reach
}

// newLoop returns the simplest node for count children, of which there are at least two.
func newLoop(count, stride, unit int, child *node) *node {
	switch {
	case child == nil && stride == unit:
		return nil
	case child != nil && child.count > 0 && child.count*child.stride == stride:
		count, stride, unit, child = count*child.count, child.stride, child.unit, child.child
	}
	reach, last := child.reachOf(unit), (count-1)*stride
	return &node{
		count: count, stride: stride, unit: unit, child: child,
		runs:  count * child.runCount(),
		reach: bounds{reach.lo + min(last, 0), reach.hi + max(last, 0)},
	}
}

// A blockList builds a list, merging runs that follow each other in memory.
type blockList struct {
	blocks []block
	size   int // It counts the packed bytes so far.
	runEnd int // If the last block is a run, it ends here in memory.
}

func (l *blockList) append(offset, size int, child *node) {
	if child == nil || child.blocks == nil || len(child.blocks) > maxSplice {
		l.appendBlock(offset, size, child)
		return
	}
	start := 0
	for _, b := range child.blocks {
		l.appendBlock(offset+b.offset, b.end-start, b.child)
		start = b.end
	}
}

func (l *blockList) appendBlock(offset, size int, child *node) {
	l.size += size
	if last := len(l.blocks) - 1; last >= 0 && child == nil && l.blocks[last].child == nil && offset == l.runEnd {
		l.blocks[last].end = l.size
	} else {
		l.blocks = append(l.blocks, block{offset, l.size, child})
	}
	l.runEnd = offset + size
}

// node returns the simplest node for the blocks.
func (l *blockList) node() *node {
	switch {
	case len(l.blocks) == 0:
		return nil
	case len(l.blocks) == 1:
		return l.blocks[0].child
	case l.isLoop():
		return newLoop(len(l.blocks), l.blocks[1].offset, l.blocks[0].end, l.blocks[0].child)
	}
	n, start := &node{blocks: l.blocks}, 0
	for _, b := range l.blocks {
		reach := b.child.reachOf(b.end - start)
		n.reach = n.reach.union(bounds{b.offset + reach.lo, b.offset + reach.hi})
		n.runs += b.child.runCount()
		start = b.end
	}
	if unit, ok := l.wordSize(n); ok {
		n.unit, n.words, n.blocks = unit, l.words(unit), nil
	}
	return n
}

// wordSize returns the largest word that all the blocks of list are made of, if a table of such
// words would be the better form.
func (l *blockList) wordSize(list *node) (int, bool) {
	if len(l.blocks) <= maxTileRuns || list.reach.hi-list.reach.lo > math.MaxInt32 {
		return 0, false
	}
	ends := 16
	for _, b := range l.blocks {
		if b.child != nil {
			return 0, false
		}
		ends |= b.end
	}
	unit := ends & -ends
	return unit, l.size/unit <= maxWordsPerRun*len(l.blocks)
}

func (l *blockList) words(unit int) []int32 {
	words := make([]int32, 0, l.size/unit)
	for _, b := range l.blocks {
		for offset := b.offset; len(words)*unit < b.end; offset += unit {
			words = append(words, int32(offset))
		}
	}
	return words
}

// isLoop reports whether the blocks are alike and evenly spaced.
func (l *blockList) isLoop() bool {
	first, stride := l.blocks[0], l.blocks[1].offset
	for i, b := range l.blocks[1:] {
		before := l.blocks[i]
		if b.child != first.child || b.end-before.end != first.end || b.offset-before.offset != stride {
			return false
		}
	}
	return true
}
