package cpu

import (
	"slices"
	"unsafe"
)

// MaxChunk bounds the bytes that one call of copy, clear or an assembly loop may handle. The scheduler
// cannot interrupt those, so the collector would wait for them with the world stopped. It also stays
// below the size at which copy bypasses the cache, where the next reader wants the data.
const MaxChunk = 256 << 10

// PreemptionPoint lets the scheduler stop the caller, between two chunks. A loop alone does not: the
// signal that preempts it nearly always arrives inside a chunk, and is then ignored.
//
// The check is in the prologue, which only a function that makes a call has.
//
//go:noinline
func PreemptionPoint() { leaf() }

//go:noinline
func leaf() {}

// CopyPreemptible is copy, for any length and overlap. It is inlined, so a short copy costs no further call.
func CopyPreemptible(dst, src []byte) {
	if len(src) <= MaxChunk {
		copy(dst, src)
	} else {
		copyLong(dst, src)
	}
}

func copyLong(dst, src []byte) {
	size := min(len(dst), len(src))
	// The addresses are only compared, and in one expression, during which no stack moves.
	backwards := uintptr(unsafe.Pointer(unsafe.SliceData(dst)))-uintptr(unsafe.Pointer(unsafe.SliceData(src))) < uintptr(size)
	for done := 0; done < size; done += MaxChunk {
		n, start := min(MaxChunk, size-done), done
		if backwards { // The start of dst lies inside src.
			start = size - done - n
		}
		copy(dst[start:start+n], src[start:])
		PreemptionPoint()
	}
}

// GrowPreemptible is slices.Grow, which would clear and copy a long slice in one chunk each.
func GrowPreemptible[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return reallocate(s, n)
}

func reallocate[T any](s []T, n int) []T {
	chunk := max(MaxChunk/max(int(unsafe.Sizeof(s[0])), 1), 1)
	if len(s)+n <= chunk {
		return slices.Grow(s, n)
	}
	grown := make([]T, 0, max(len(s)+n, cap(s)+cap(s)/4)) // The runtime clears this in chunks.
	for len(grown) < len(s) {
		grown = append(grown, s[len(grown):min(len(grown)+chunk, len(s))]...)
		PreemptionPoint()
	}
	return grown
}
