package mpiio

import (
	"slices"

	"github.com/starling-mpi/starling/internal/text/npy"
	"github.com/starling-mpi/starling/mpi"
)

// This file turns what NumPy may write into row-major numbers in this machine's byte order, without a copy of the box.

// transposed is a row-major buffer that is filled from a stream in which the first index varies fastest.
type transposed struct {
	mpi.Buffer
	count []int
	size  int // It counts the bytes of a number.
}

func (transposed) Bytes() ([]byte, bool) { return nil, false }

func (t transposed) UnpackAt(src []byte, offset int) int {
	for done := 0; done < len(src); {
		// index and skip place the next byte in the stream, and at places its number in the buffer.
		index, skip, at := (offset+done)/t.size, (offset+done)%t.size, 0
		left := t.count[0] - index%t.count[0]
		for _, length := range t.count {
			at, index = at*length+index%length, index/length
		}
		for stride := product(t.count[1:]); left > 0 && done < len(src); left-- {
			n := min(t.size-skip, len(src)-done)
			t.Buffer.UnpackAt(src[done:][:n], at*t.size+skip)
			done, skip, at = done+n, 0, at+stride
		}
	}
	return len(src)
}

// swapBytes reverses each number of a buffer, or each half of a complex one.
func swapBytes(b mpi.Buffer, element npy.Element) {
	width := element.Size
	if element.Class == 'c' {
		width /= 2
	}
	stage := make([]byte, 16<<10)
	for done := 0; done < b.Size(); done += len(stage) {
		part := stage[:b.PackAt(stage, done)]
		for number := range slices.Chunk(part, width) {
			slices.Reverse(number)
		}
		b.UnpackAt(part, done)
	}
}
