package datatype

import (
	"sort"
	"unsafe"

	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// This file walks a layout beside a part of its packed stream. Throughout, mem is the first byte
// of a node's data, skip is where in the node's stream the part begins, and the part is not empty
// and ends within that stream. A pointer is formed only to a byte that is about to be moved or
// that a child begins with, so none leaves its slice.

// A direction says which way bytes move between memory and the packed stream.
type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

// An array of small elements is moved a tile at a time, and each tile run by run, so that the
// inner loop has one width and one stride.
const (
	tileBytes   = 8 << 10 // The passes over this much memory hit the first-level cache.
	minTile     = 8       // Fewer elements do not repay the passes.
	maxTileRuns = 32      // An element with more runs is not tiled.
)

func (b Buffer) move(dir direction, part []byte, skip int) int {
	size := b.Size()
	if skip < 0 || skip >= size || len(part) == 0 {
		return 0
	}
	part = part[:min(len(part), size-skip)]
	switch t := b.typ; {
	case len(part) > cpu.MaxChunk:
		b.moveLong(dir, part, skip)
	case b.length >= 0:
		dir.run(unsafe.Add(b.first, skip), part)
	case b.count == 1:
		dir.node(t.layout, b.first, part, skip)
	default:
		dir.loop(t.layout, t.size, t.extent, b.first, part, skip)
	}
	return len(part)
}

// moveLong cuts the part, so that no loop below has to think of the scheduler.
func (b Buffer) moveLong(dir direction, part []byte, skip int) {
	for done := 0; done < len(part); done += cpu.MaxChunk {
		b.move(dir, part[done:min(done+cpu.MaxChunk, len(part))], skip+done)
		cpu.PreemptionPoint()
	}
}

func (dir direction) node(n *node, mem unsafe.Pointer, part []byte, skip int) {
	switch {
	case n == nil:
		dir.run(unsafe.Add(mem, skip), part)
	case n.count > 0:
		dir.loop(n.child, n.unit, n.stride, mem, part, skip)
	case n.words != nil:
		dir.table(n.words, n.unit, mem, part, skip)
	default:
		dir.list(n.blocks, mem, part, skip)
	}
}

// loop moves the end of one child, then whole children, then the start of one more.
func (dir direction) loop(child *node, unit, stride int, mem unsafe.Pointer, part []byte, skip int) {
	at := skip / unit * stride
	if skip %= unit; skip > 0 {
		n := min(unit-skip, len(part))
		dir.node(child, unsafe.Add(mem, at), part[:n], skip)
		part, at = part[n:], at+stride
	}
	if whole := len(part) / unit; whole > 0 {
		dir.children(child, unit, stride, whole, unsafe.Add(mem, at), part)
		part, at = part[whole*unit:], at+whole*stride
	}
	if len(part) > 0 {
		dir.node(child, unsafe.Add(mem, at), part, 0)
	}
}

// children moves count whole children of a loop.
func (dir direction) children(child *node, unit, stride, count int, mem unsafe.Pointer, part []byte) {
	packed := unsafe.Pointer(unsafe.SliceData(part))
	if child == nil {
		dir.strided(mem, packed, unit, grid{count, stride, unit})
		return
	}
	if tile := child.tile(stride, count); tile >= minTile {
		for i := 0; i < count; i += tile {
			rows := grid{min(tile, count-i), stride, unit}
			dir.columns(child, unit, unsafe.Add(mem, i*stride), unsafe.Add(packed, i*unit), rows)
		}
		return
	}
	for i := range count {
		dir.node(child, unsafe.Add(mem, i*stride), part[i*unit:][:unit], 0)
	}
}

// tile returns how many of count copies of n, stride bytes apart, to move run by run. Copies that
// interleave might share a byte, which must be stored in the stream's order, so they get none.
func (n *node) tile(stride, count int) int {
	span := n.reach.hi - n.reach.lo
	if n.runs > maxTileRuns || magnitude(stride) < uint64(span) {
		return 0
	}
	return min(count, tileBytes/span)
}

// columns moves whole copies of a node of size packed bytes, one run of all the copies at a time.
// The node has at most maxTileRuns runs, so no part of it is a table.
func (dir direction) columns(n *node, size int, mem, packed unsafe.Pointer, rows grid) {
	if n == nil {
		dir.strided(mem, packed, size, rows)
		return
	}
	for i := range n.count {
		dir.columns(n.child, n.unit, unsafe.Add(mem, i*n.stride), unsafe.Add(packed, i*n.unit), rows)
	}
	start := 0
	for _, b := range n.blocks {
		dir.columns(b.child, b.end-start, unsafe.Add(mem, b.offset), unsafe.Add(packed, start), rows)
		start = b.end
	}
}

// table moves the end of one word, then whole words, then the start of one more.
func (dir direction) table(words []int32, unit int, mem unsafe.Pointer, part []byte, skip int) {
	words = words[skip/unit:]
	if skip %= unit; skip > 0 {
		n := min(unit-skip, len(part))
		dir.run(unsafe.Add(mem, int(words[0])+skip), part[:n])
		part, words = part[n:], words[1:]
	}
	whole := len(part) / unit
	dir.indexed(mem, unsafe.Pointer(unsafe.SliceData(part)), unit, words[:whole])
	if part = part[whole*unit:]; len(part) > 0 {
		dir.run(unsafe.Add(mem, words[whole]), part)
	}
}

// list moves short runs in batches, and any other block by itself.
func (dir direction) list(blocks []block, mem unsafe.Pointer, part []byte, skip int) {
	i, start := 0, 0
	if skip >= blocks[0].end {
		i = sort.Search(len(blocks), func(i int) bool { return blocks[i].end > skip })
		start = blocks[i-1].end
	}
	for stop := skip + len(part); ; {
		b := blocks[i]
		n := min(b.end, stop) - skip
		dir.node(b.child, unsafe.Add(mem, b.offset), part[:n], skip-start)
		if b.end >= stop {
			return
		}
		part = part[n:]
		moved, bytes := dir.shortRuns(blocks[i+1:], b.end, mem, part)
		if bytes == len(part) {
			return
		}
		i, part = i+1+moved, part[bytes:]
		start = b.end + bytes
		skip = start
	}
}
