package cpu

import (
	"slices"
	"unsafe"
)

// MaxStretch bounds the bytes that one call of copy, clear or an assembly loop may handle. The scheduler
// cannot interrupt those, so the collector would wait for them with the world stopped. It also stays
// below the size at which copy bypasses the cache, where the next reader wants the data.
const MaxStretch = 256 << 10

// PreemptionPoint lets the scheduler stop the caller, between two stretches. A loop alone does not: the
// signal that preempts it nearly always arrives inside a stretch, and is then ignored.
//
// The check is in the prologue, which only a function that makes a call has.
//
//go:noinline
func PreemptionPoint() { leaf() }

//go:noinline
func leaf() {}

// CopyPreemptible is copy, for any length and overlap. It is inlined, so a short copy costs no further call.
func CopyPreemptible(dst, src []byte) {
	if len(src) <= MaxStretch {
		copy(dst, src)
	} else {
		copyLong(dst, src)
	}
}

func copyLong(dst, src []byte) {
	size := min(len(dst), len(src))
	// The addresses are only compared, and in one expression, during which no stack moves.
	backwards := uintptr(unsafe.Pointer(unsafe.SliceData(dst)))-uintptr(unsafe.Pointer(unsafe.SliceData(src))) < uintptr(size)
	for done := 0; done < size; done += MaxStretch {
		n, start := min(MaxStretch, size-done), done
		if backwards { // dst starts inside src
			start = size - done - n
		}
		copy(dst[start:start+n], src[start:])
		PreemptionPoint()
	}
}

// GrowPreemptible is slices.Grow, which would clear and copy a long slice in one stretch each.
func GrowPreemptible[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return reallocate(s, n)
}

func reallocate[T any](s []T, n int) []T {
	stretch := max(MaxStretch/max(int(unsafe.Sizeof(s[0])), 1), 1)
	if len(s)+n <= stretch {
		return slices.Grow(s, n)
	}
	grown := make([]T, 0, max(len(s)+n, cap(s)+cap(s)/4)) // make clears in stretches
	for len(grown) < len(s) {
		grown = append(grown, s[len(grown):min(len(grown)+stretch, len(s))]...)
		PreemptionPoint()
	}
	return grown
}
