package mpiio

import (
	"fmt"
	"slices"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/text/npy"
	"github.com/starling-mpi/starling/mpi"
)

// A Box is the part of a row-major array that a rank holds. Count may hold zeros. The zero Box is a single
// number, which a rank holds unless its buffer is empty.
type Box struct {
	Shape []int // It has the whole array's length in each dimension.
	Start []int // It has the index of the box's first number.
	Count []int // It has the box's length in each dimension.
}

// check returns what is wrong with a box, for a buffer of such elements.
func (b Box) check(buffer mpi.Buffer, element npy.Element) error {
	if len(b.Start) != len(b.Shape) || len(b.Count) != len(b.Shape) || len(b.Shape) > npy.MaxDimensions {
		return fmt.Errorf("%w: the box has %d lengths in Shape, %d in Start and %d in Count; give one of each for every dimension, and at most %d",
			mpi.ErrArg, len(b.Shape), len(b.Start), len(b.Count), npy.MaxDimensions)
	}
	for d, length := range b.Shape {
		if b.Start[d] < 0 || b.Count[d] < 0 || length < 0 || b.Start[d] > length-b.Count[d] {
			return fmt.Errorf("%w: in dimension %d of the box, %d numbers from %d do not lie within %d", mpi.ErrArg, d, b.Count[d], b.Start[d], length)
		}
	}
	element.Size = max(element.Size, 1) // The zero Buffer has no type.
	if _, fits := (npy.Header{Element: element, Shape: b.Shape}).Bytes(); !fits {
		return fmt.Errorf("%w: an array of the shape %v is beyond 2^60 bytes", mpi.ErrArg, b.Shape)
	}
	if held := buffer.Size() / element.Size; held != product(b.Count) && (held > 0 || len(b.Shape) > 0) {
		return fmt.Errorf("%w: the buffer has %d numbers, but the box, of %v, has %d", mpi.ErrBuffer, held, b.Count, product(b.Count))
	}
	return nil
}

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

// layout returns where the box lies in a file.
func (b Box) layout(h npy.Header) *datatype.Type {
	if len(b.Shape) == 0 || slices.Contains(b.Count, 0) {
		return nil
	}
	order := datatype.RowMajor
	if h.Fortran {
		order = datatype.ColumnMajor
	}
	return datatype.Subarray(b.Shape, b.Count, b.Start, order, datatype.Contiguous(h.Size, datatype.Of[byte]()))
}

// overlaps reports whether two boxes of one array have a number in common.
func (b Box) overlaps(other Box) bool {
	for d := range b.Start {
		if max(b.Start[d], other.Start[d]) >= min(b.Start[d]+b.Count[d], other.Start[d]+other.Count[d]) {
			return false
		}
	}
	return true
}
