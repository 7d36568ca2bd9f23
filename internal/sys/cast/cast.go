// Package cast lets typed memory be read as bytes, and the reverse. T must hold no pointers, which
// datatype.Of checks.
package cast

import "unsafe"

// SizeOf returns the bytes that a T takes in a slice.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Bytes returns the memory of a slice.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*SizeOf[T]())
}

// Aligned reports whether a slice starts where a T may, as any that was made without package unsafe does.
func Aligned[T any](s []T) bool {
	return len(s) == 0 || uintptr(unsafe.Pointer(unsafe.SliceData(s)))%unsafe.Alignof(s[0]) == 0
}

// Slice undoes Bytes, for memory that is aligned for T, whose size is not 0. It returns nil for nil.
func Slice[T any](memory []byte) []T {
	if memory == nil {
		return nil
	}
	if len(memory) == 0 {
		return []T{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/SizeOf[T]())
}

// Bits returns a number of 4 or 8 bytes as an osc.Atomic holds it.
func Bits[T any](v T) uint64 {
	switch SizeOf[T]() {
	case 4:
		return uint64(*(*uint32)(unsafe.Pointer(&v)))
	case 8:
		return *(*uint64)(unsafe.Pointer(&v))
	}
	return 0
}

// FromBits undoes Bits.
func FromBits[T any](bits uint64) (v T) {
	switch SizeOf[T]() {
	case 4:
		*(*uint32)(unsafe.Pointer(&v)) = uint32(bits)
	case 8:
		*(*uint64)(unsafe.Pointer(&v)) = bits
	}
	return v
}
