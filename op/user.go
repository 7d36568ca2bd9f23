package op

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/starling-mpi/starling/datatype"
)

type userOp struct {
	operand reflect.Type
	layout  *datatype.Type
	loops   loops
	err     error // It says why the operation applies to nothing.
}

// NewOp makes an Op from an associative function; a comes from the lower ranks. The Op applies to any
// type that is made of whole values of T, however they are laid out. combine may be called from any
// goroutine, and from several at once.
//
// If combine is nil or T holds pointers, every use of the Op is an error.
func NewOp[T any](combine func(a, b T) T) Op {
	u := &userOp{operand: reflect.TypeFor[T](), layout: datatype.Of[T]()}
	switch size := u.layout.Size(); {
	case combine == nil:
		u.err = errors.New("the function is nil")
	case u.layout.Err() != nil:
		u.err = u.layout.Err()
	case size == sizeOf[T]():
		u.loops = loops{unit: size, scalar: denseLoop(combine), user: true}
	default:
		u.loops = loops{unit: size, scalar: paddedLoop(combine, size), user: true}
	}
	return Op{user: u}
}

// IsUser reports whether k calls a function from [NewOp] for each operand. That takes far longer than to move the
// operand, so an algorithm should share out the work.
func (k Kernel) IsUser() bool { return k.loops.user }

// denseLoop is for a T whose packed form is its form in memory.
func denseLoop[T any](combine func(a, b T) T) loop {
	return func(s span) {
		z, x, y := operands[T](s)
		for i := range z {
			z[i] = combine(x[i], y[i])
		}
	}
}

// paddedLoop unpacks each operand onto the stack, where a datatype.Buffer cannot point.
func paddedLoop[T any](combine func(a, b T) T, unit int) loop {
	runs := dataRuns[T](unit)
	return func(s span) {
		checkWhole(s.n, unit)
		dst, a, b := operands[byte](s)
		var x, y, z T
		xBytes, yBytes, zBytes := bytesOf(&x), bytesOf(&y), bytesOf(&z)
		for ; len(dst) > 0; dst, a, b = dst[unit:], a[unit:], b[unit:] {
			for _, r := range runs {
				copy(xBytes[r.start:r.end], a[r.packed:])
				copy(yBytes[r.start:r.end], b[r.packed:])
			}
			z = combine(x, y)
			for _, r := range runs {
				copy(dst[r.packed:], zBytes[r.start:r.end])
			}
		}
	}
}

// A run is a stretch of a value's bytes without padding, and its offset in the packed value.
type run struct{ start, end, packed int }

// dataRuns finds T's runs by unpacking a marker into a zero T, so that package datatype alone decides
// what is padding.
func dataRuns[T any](packedSize int) []run {
	const marker = 1 // It is valid in a bool too.
	probe := new(T)
	clear(bytesOf(probe)) // On the stack, only its fields start as zero.
	datatype.Ptr(probe).UnpackAt(bytes.Repeat([]byte{marker}, packedSize), 0)

	var runs []run
	packed := 0
	for i, b := range bytesOf(probe) {
		if b != marker {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].end != i {
			runs = append(runs, run{start: i, packed: packed})
		}
		runs[len(runs)-1].end = i + 1
		packed++
	}
	return runs
}
