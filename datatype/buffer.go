package datatype

import (
	"reflect"
	"unsafe"
)

// A Buffer is Count elements of a Type laid over Go memory. It is a small value that refers to
// the memory, as a slice does. The zero Buffer is empty.
type Buffer struct {
	// first is the byte that is packed first, or nil if there is none. Unlike the origin, it always
	// lies inside the slice, and so does every byte that typ and count reach from it: the
	// constructors prove that once, and nothing checks it again.
	first unsafe.Pointer
	typ   *Type
	count int
	// length is the size if the data is one run of bytes, and ^size if it is not. So the methods
	// on a message's path need not load from typ.
	length int
}

// broken is the length of an invalid Buffer, whose typ has the error. A valid Buffer of size 0
// counts as one run, so none has this length.
const broken = ^0

func brokenBuffer(t *Type) Buffer { return Buffer{typ: t, length: broken} }

// newBuffer returns count elements of t, the first byte of which is offset bytes from base.
func newBuffer(base unsafe.Pointer, offset, count int, t *Type) Buffer {
	size := count * t.size
	switch {
	case t.err != nil:
		return brokenBuffer(t)
	case size == 0:
		return Buffer{typ: t, count: count}
	case t.dense || count == 1 && t.layout == nil:
		return Buffer{unsafe.Add(base, offset), t, count, size}
	}
	return Buffer{unsafe.Add(base, offset), t, count, ^size}
}

// Slice returns the elements of s. See [Of] for the types that T may be.
func Slice[T any](s []T) Buffer {
	return elements(unsafe.Pointer(unsafe.SliceData(s)), len(s), (*T)(nil))
}

// elements returns count Go values from base, of the type that pointer would point to.
func elements(base unsafe.Pointer, count int, pointer any) Buffer {
	if base == nil && count > 0 {
		return brokenBuffer(failed("Ptr: the pointer is nil"))
	}
	// The commonest types skip the call to pointee and its jump table, which cost as much again.
	if count > 0 {
		switch pointer.(type) {
		case *byte:
			return Buffer{base, basics[reflect.Uint8], count, count}
		case *float64:
			return Buffer{base, basics[reflect.Float64], count, 8 * count}
		case *int:
			return Buffer{base, basics[reflect.Int], count, int(unsafe.Sizeof(0)) * count}
		case *int64:
			return Buffer{base, basics[reflect.Int64], count, 8 * count}
		}
	}
	return newBuffer(base, 0, count, pointee(pointer))
}

// Ptr returns the one element that p points to. See [Of] for the types that T may be.
func Ptr[T any](p *T) Buffer { return elements(unsafe.Pointer(p), 1, (*T)(nil)) }

// View lays count elements of t over s, with displacement 0 at s[origin]. Every byte that they
// touch must lie inside s; origin itself need not. This is how negative extents stay safe.
//
// The kinds in t need not be T's, so any Type can be laid over a []byte. T must hold no pointers.
func View[T any](s []T, origin, count int, t *Type) Buffer {
	return view(unsafe.Pointer(unsafe.SliceData(s)), len(s), Of[T](), origin, count, t)
}

func view(base unsafe.Pointer, length int, elem *Type, origin, count int, t *Type) Buffer {
	switch {
	case elem.err != nil:
		return brokenBuffer(elem)
	case t.Err() != nil:
		return brokenBuffer(&Type{err: t.Err()})
	case count < 0:
		return brokenBuffer(failed("View: count %d is negative", count))
	case count == 0 || t.size == 0:
		return Buffer{typ: t, count: count}
	}
	var c checked
	c.mul(count, t.size)
	zero := c.mul(origin, elem.extent)
	touched := t.data.sweep(&c, c.mul(count-1, t.extent)).shift(&c, zero)
	if c.overflow {
		return brokenBuffer(failed("View: %d of %v at index %d overflows: sizes and displacements must lie within ±2^60 bytes",
			count, t, origin))
	}
	if room := length * elem.extent; touched.lo < 0 || touched.hi > room {
		return brokenBuffer(failed("View: %d of %v at index %d touch bytes [%d, %d) of a slice of %d bytes",
			count, t, origin, touched.lo, touched.hi, room))
	}
	return newBuffer(base, zero+t.first, count, t)
}

// Err returns why b could not be made, or nil. An invalid Buffer has no elements.
func (b Buffer) Err() error {
	if b.length != broken {
		return nil
	}
	return b.typ.err
}

// Type returns the type of b's elements. It is never nil: the zero Buffer's is a Type of size 0.
func (b Buffer) Type() *Type {
	if b.typ == nil {
		return &empty
	}
	return b.typ
}

// Count returns the number of elements.
func (b Buffer) Count() int { return b.count }

// Size returns the bytes of data, not counting gaps.
func (b Buffer) Size() int { return max(b.length, ^b.length) }

// Bytes returns the data itself, if b is valid and its packed stream is one run of memory. An
// empty Buffer's is.
func (b Buffer) Bytes() ([]byte, bool) {
	if b.length < 0 {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.first), b.length), true
}

// Signature returns a hash of the sequence of basic kinds in b. Buffers that MPI lets exchange a
// whole message have the same one, whatever their layouts and in every process.
func (b Buffer) Signature() uint64 { return b.Type().signature.times(b.count).hash }

// Sub returns count elements of b, from element start.
func (b Buffer) Sub(start, count int) Buffer {
	if b.length == broken {
		return b
	}
	if !within(start, count, b.count) {
		return brokenBuffer(failed("Sub: %d elements from %d do not lie within %d", count, start, b.count))
	}
	t := b.Type()
	return newBuffer(b.first, start*t.extent, count, t)
}

// Split returns consecutive parts of b, of counts elements each, as the v collectives take them.
// Elements may be left over. If the parts do not fit, every one of them is invalid.
func (b Buffer) Split(counts ...int) []Buffer {
	parts := make([]Buffer, len(counts))
	start := 0
	for i, count := range counts {
		if b.length != broken && !within(start, count, b.count) {
			b = brokenBuffer(failed("Split: part %d, %d elements from %d, does not lie within %d", i, count, start, b.count))
			for earlier := range i {
				parts[earlier] = b
			}
		}
		parts[i] = b.Sub(start, count)
		start += count
	}
	return parts
}

// Overlap reports whether the spans of memory that a and b touch meet. A span includes its gaps,
// so two columns of one matrix overlap.
func Overlap(a, b Buffer) bool {
	if a.first == nil || b.first == nil {
		return false
	}
	// The addresses are taken in one expression, since a call between them could move a stack.
	distance := int(uintptr(b.first) - uintptr(a.first))
	if a.length|b.length >= 0 {
		return -b.length < distance && distance < a.length
	}
	x, y := a.reach(), b.reach()
	return x.lo < y.hi+distance && y.lo+distance < x.hi
}

// Span returns the address of b's lowest byte and the one after its highest, or zeros if it has no
// data. They serve to find overlaps among many Buffers by sorting. The addresses are stable once
// the memory is on the heap, as it is for any Buffer that was passed to a communicator.
func (b Buffer) Span() (lo, hi uintptr) {
	if b.first == nil {
		return 0, 0
	}
	reach := b.reach()
	return uintptr(b.first) + uintptr(reach.lo), uintptr(b.first) + uintptr(reach.hi)
}

// reach returns the bounds of the data, of which there must be some, relative to b.first.
func (b Buffer) reach() bounds {
	t := b.typ
	last := (b.count - 1) * t.extent
	return bounds{t.data.lo - t.first + min(last, 0), t.data.hi - t.first + max(last, 0)}
}

// Same reports whether a and b are certainly the same bytes in the same order, so that a copy from
// one to the other would change nothing. It may miss equal layouts that were built separately.
func Same(a, b Buffer) bool {
	if a.first != b.first || a.length != b.length || a.length == broken {
		return false
	}
	return a.length >= 0 ||
		a.count == b.count && a.typ.layout == b.typ.layout && (a.count == 1 || a.typ.extent == b.typ.extent)
}
