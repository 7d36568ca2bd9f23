package tuned

import "github.com/starling-mpi/starling/datatype"

// blocks is a Buffer for each rank: either a list, or the parts of one Buffer. It lets a collective
// and its v form share an algorithm.
type blocks struct {
	list []datatype.Buffer

	whole  datatype.Buffer
	each   int   // A part has this many elements, if bounds is nil.
	bounds []int // Part i runs from bounds[i] to bounds[i+1].
}

func (b *blocks) at(rank int) datatype.Buffer {
	if b.list != nil {
		return b.list[rank]
	}
	return b.run(rank, 1)
}

// run returns count consecutive blocks as one Buffer. A list has no runs.
func (b *blocks) run(first, count int) datatype.Buffer {
	if b.bounds != nil {
		return b.whole.Sub(b.bounds[first], b.bounds[first+count]-b.bounds[first])
	}
	return b.whole.Sub(first*b.each, count*b.each)
}

// around is run on a ring of size blocks. It returns the part up to the end, and the part that wraps.
func (b *blocks) around(first, count, size int) (head, tail datatype.Buffer) {
	wrapped := max(first+count-size, 0)
	return b.run(first, count-wrapped), b.run(0, wrapped)
}

// size returns the bytes in count blocks of a list or of equal parts, counted round the ring.
func (b *blocks) size(first, count int) (bytes int) {
	if b.list == nil {
		return count * b.each * b.whole.Type().Size()
	}
	for i := range count {
		bytes += b.list[(first+i)%len(b.list)].Size()
	}
	return bytes
}
