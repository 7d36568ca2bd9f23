// Package shm gives typed access to memory that ranks share.
//
// Invariant: each function checks that the bytes it reinterprets lie inside the slice, and its
// caller keeps them aligned. What is stored there holds no Go pointer.
package shm

import (
	"os"
	"unsafe"
)

// At returns the T that starts at b[0]. T holds no pointers, and b is aligned for it.
func At[T any](b []byte) *T {
	var zero T
	return (*T)(unsafe.Pointer(unsafe.SliceData(b[:unsafe.Sizeof(zero):len(b)])))
}

// Slice returns the n values of T that start at b[0], under the conditions of At.
func Slice[T any](b []byte, n int) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b[:n*int(unsafe.Sizeof(zero)):len(b)]))), n)
}

// Address returns where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// OnHeap returns size zeroed, page-aligned bytes of Go's heap, which the race detector watches.
func OnHeap(size int) []byte {
	page := os.Getpagesize()
	b := make([]byte, size+page)
	skip := int(-Address(b) % uintptr(page))
	return b[skip : skip+size : skip+size]
}

// RoundUp returns the first multiple of unit, a power of two, that is n or more.
func RoundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }
