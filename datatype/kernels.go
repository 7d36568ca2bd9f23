package datatype

import "unsafe"

// The loops in this file check nothing: their callers pass only bytes that lie inside a Buffer or
// a packed slice. They load and store at any alignment, as amd64 and arm64 allow.

// run moves one run of len(part) bytes.
func (dir direction) run(mem unsafe.Pointer, part []byte) {
	dst, src := part, unsafe.Slice((*byte)(mem), len(part))
	if dir == unpacking {
		dst, src = src, dst
	}
	copy(dst, src)
}

// A grid places count runs at even distances, in memory and in the packed stream.
type grid struct{ count, memStride, packedStride int }

// strided moves the runs of a grid, each width bytes long.
func (dir direction) strided(mem, packed unsafe.Pointer, width int, g grid) {
	dst, src, dstStride, srcStride := packed, mem, g.packedStride, g.memStride
	if dir == unpacking {
		dst, src, dstStride, srcStride = src, dst, srcStride, dstStride
	}
	switch {
	case width == 8:
		moveWords[uint64](dst, src, dstStride, srcStride, g.count)
	case width == 4:
		moveWords[uint32](dst, src, dstStride, srcStride, g.count)
	case width == 16:
		moveWords[[16]byte](dst, src, dstStride, srcStride, g.count)
	case width == 2:
		moveWords[uint16](dst, src, dstStride, srcStride, g.count)
	case width == 1:
		moveWords[uint8](dst, src, dstStride, srcStride, g.count)
	case width < 4:
		movePairs[uint16](dst, src, dstStride, srcStride, g.count, width)
	case width < 8:
		movePairs[uint32](dst, src, dstStride, srcStride, g.count, width)
	case width < 16:
		movePairs[uint64](dst, src, dstStride, srcStride, g.count, width)
	case width <= 32:
		movePairs[[16]byte](dst, src, dstStride, srcStride, g.count, width)
	default:
		moveRuns(dst, src, dstStride, srcStride, g.count, width)
	}
}

// A word is moved by one load and one store.
type word interface {
	uint8 | uint16 | uint32 | uint64 | [16]byte
}

// moveWords moves count runs of one W each.
func moveWords[W word](dst, src unsafe.Pointer, dstStride, srcStride, count int) {
	for count >= 4 {
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		if count -= 4; count == 0 {
			return // The pointers must not step out of their slices.
		}
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
	}
	for i := range count {
		*(*W)(unsafe.Add(dst, i*dstStride)) = *(*W)(unsafe.Add(src, i*srcStride))
	}
}

// movePairs moves count runs of between one and two W, each as its first W and its last.
func movePairs[W word](dst, src unsafe.Pointer, dstStride, srcStride, count, width int) {
	last := width - int(unsafe.Sizeof(*new(W)))
	for {
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, last)) = *(*W)(unsafe.Add(src, last))
		if count--; count == 0 {
			return
		}
		dst, src = unsafe.Add(dst, dstStride), unsafe.Add(src, srcStride)
	}
}

func moveRuns(dst, src unsafe.Pointer, dstStride, srcStride, count, width int) {
	for i := range count {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStride)), width), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStride)), width))
	}
}

// indexed moves a word of width bytes at each of the offsets.
func (dir direction) indexed(mem, packed unsafe.Pointer, width int, offsets []int32) {
	switch width {
	case 1:
		moveIndexed[uint8](dir, mem, packed, offsets)
	case 2:
		moveIndexed[uint16](dir, mem, packed, offsets)
	case 4:
		moveIndexed[uint32](dir, mem, packed, offsets)
	case 8:
		moveIndexed[uint64](dir, mem, packed, offsets)
	default:
		moveIndexed[[16]byte](dir, mem, packed, offsets)
	}
}

func moveIndexed[W word](dir direction, mem, packed unsafe.Pointer, offsets []int32) {
	size := int(unsafe.Sizeof(*new(W)))
	if dir == packing {
		for i, offset := range offsets {
			*(*W)(unsafe.Add(packed, i*size)) = *(*W)(unsafe.Add(mem, offset))
		}
		return
	}
	for i, offset := range offsets {
		*(*W)(unsafe.Add(mem, offset)) = *(*W)(unsafe.Add(packed, i*size))
	}
}

// shortRuns moves the leading blocks that are runs of at most 32 bytes and lie wholly in part,
// which begins at start in their list's stream. It returns how many blocks and bytes it moved.
// Its loop makes no call, so that everything stays in registers.
func (dir direction) shortRuns(blocks []block, start int, mem unsafe.Pointer, part []byte) (moved, bytes int) {
	packed := unsafe.Pointer(unsafe.SliceData(part))
	for i := range blocks {
		b := &blocks[i]
		end := b.end - start
		n := end - bytes
		if b.child != nil || n > 32 || end > len(part) {
			return i, bytes
		}
		dst, src := unsafe.Add(packed, bytes), unsafe.Add(mem, b.offset)
		if dir == unpacking {
			dst, src = src, dst
		}
		switch {
		case n > 16:
			*(*[16]byte)(dst) = *(*[16]byte)(src)
			*(*[16]byte)(unsafe.Add(dst, n-16)) = *(*[16]byte)(unsafe.Add(src, n-16))
		case n >= 8:
			*(*uint64)(dst) = *(*uint64)(src)
			*(*uint64)(unsafe.Add(dst, n-8)) = *(*uint64)(unsafe.Add(src, n-8))
		case n >= 4:
			*(*uint32)(dst) = *(*uint32)(src)
			*(*uint32)(unsafe.Add(dst, n-4)) = *(*uint32)(unsafe.Add(src, n-4))
		default:
			*(*byte)(dst) = *(*byte)(src)
			*(*byte)(unsafe.Add(dst, n>>1)) = *(*byte)(unsafe.Add(src, n>>1))
			*(*byte)(unsafe.Add(dst, n-1)) = *(*byte)(unsafe.Add(src, n-1))
		}
		bytes = end
	}
	return len(blocks), bytes
}
