package op

import "unsafe"

// Everything here is used only with types that hold no pointers, so any bytes are a safe value.
// The views may be misaligned, which amd64 and arm64 allow for plain loads and stores. Users'
// functions get copies, never the views.

func sizeOf[T any]() int {
	var v *T
	return int(unsafe.Sizeof(*v))
}

// operands views three byte slices of one length as slices of a T that has no padding.
func operands[T any](dst, a, b []byte) (_, _, _ []T) {
	size := int(unsafe.Sizeof(*(*T)(nil)))
	checkWhole(len(dst), size)
	n := len(dst) / size
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// at views the bytes of s from offset on as a T. They must be enough.
func at[T any](s []byte, offset int) *T { return (*T)(unsafe.Pointer(&s[offset])) }

// bytesOf views *p as bytes, padding included.
func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// borrowed returns s, unseen by escape analysis, which assumes that a func value keeps its arguments.
// The result must not outlive the caller. No call comes between the two conversions, so the stack
// cannot move while the address is an integer.
//
//go:nosplit
//go:nocheckptr
//go:norace
func borrowed(s []byte) []byte {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(s)))
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), len(s))
}
