package op

import "unsafe"

// Everything here is used only with types that hold no pointers, so any bytes are a safe value.
// The views may be misaligned, which amd64 and arm64 allow for plain loads and stores. Users'
// functions get copies, never the views.

// A span is the arguments of a loop: three places of n bytes each. Unlike three slices, it leaves
// registers to spare, which matters when it holds a single number.
type span struct {
	dst, a, b *byte
	n         int
}

// spanOf does not check that a and b are as long as dst.
func spanOf(dst, a, b []byte) span {
	return span{unsafe.SliceData(dst), unsafe.SliceData(a), unsafe.SliceData(b), len(dst)}
}

// sub returns n bytes from offset on. They must lie inside s, and n must not be 0.
func (s span) sub(offset, n int) span {
	return span{at[byte](s.dst, offset), at[byte](s.a, offset), at[byte](s.b, offset), n}
}

// borrowed returns s, unseen by escape analysis, which assumes that a func value keeps its arguments.
// The result must go straight into a call that does not keep it. No call comes between the
// conversions, so the stack cannot move while an address is an integer.
//
//go:nosplit
//go:nocheckptr
//go:norace
func (s span) borrowed() span {
	dst, a, b := uintptr(unsafe.Pointer(s.dst)), uintptr(unsafe.Pointer(s.a)), uintptr(unsafe.Pointer(s.b))
	return span{*(**byte)(unsafe.Pointer(&dst)), *(**byte)(unsafe.Pointer(&a)), *(**byte)(unsafe.Pointer(&b)), s.n}
}

// operands views s as three slices of a T that has no padding.
func operands[T any](s span) (dst, a, b []T) {
	size := int(unsafe.Sizeof(dst[0]))
	checkWhole(s.n, size)
	n := s.n / size
	return unsafe.Slice((*T)(unsafe.Pointer(s.dst)), n),
		unsafe.Slice((*T)(unsafe.Pointer(s.a)), n),
		unsafe.Slice((*T)(unsafe.Pointer(s.b)), n)
}

// at views the bytes at an offset from p as a T. They must be enough.
func at[T any](p *byte, offset int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), offset)) }

// bytesOf views *p as bytes, padding included.
func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// allOnes returns the number whose bits are all set.
func allOnes[T integer | float]() T {
	ones := ^uint64(0)
	return *(*T)(unsafe.Pointer(&ones))
}
