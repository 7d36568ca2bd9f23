package file

import (
	"fmt"
	"iter"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
)

// Memory is what a stream is read into or written from. A [datatype.Buffer] is one, and has the methods' comments.
type Memory interface {
	Err() error
	Size() int
	Bytes() ([]byte, bool)
	PackAt(dst []byte, offset int) int
	UnpackAt(src []byte, offset int) int
}

// maxOffset keeps the sum of an offset and a layout's displacement from overflowing.
const maxOffset = 1 << 60

// A view says where in the file each byte of a stream lies.
type view struct {
	offset int
	tiles  *datatype.Type // It is the layout, repeated often enough for the stream, or nil if that is contiguous.
	size   int            // It counts the stream's bytes.
}

func newView(memory Memory, offset int64, layout *datatype.Type) (view, error) {
	v := view{offset: int(offset), size: memory.Size()}
	switch {
	case memory.Err() != nil:
		return view{}, memory.Err()
	case offset < 0 || offset > maxOffset:
		return view{}, fmt.Errorf("%w: the offset %d is not from 0 to 2^60", core.ErrArg, offset)
	case layout != nil && layout.Err() != nil:
		return view{}, fmt.Errorf("layout: %w", layout.Err())
	case layout == nil || v.size == 0:
		return v, nil
	case layout.Size() == 0:
		return view{}, fmt.Errorf("%w: the layout %v has no room for the buffer's %d bytes", datatype.ErrInvalid, layout, v.size)
	}
	if v.tiles = datatype.Contiguous((v.size-1)/layout.Size()+1, layout); v.tiles.Err() != nil {
		return view{}, fmt.Errorf("layout: %w", v.tiles.Err())
	}
	if lowest, _ := v.tiles.TrueExtent(); v.offset+lowest < 0 {
		if lo := v.outline().lo; lo < 0 { // The stream may end before it gets there.
			return view{}, fmt.Errorf("%w: from offset %d, the layout %v reaches byte %d, before the start of the file", core.ErrArg, offset, layout, lo)
		}
	}
	return v, nil
}

// A run is a [datatype.Run] whose Offset is in the file.
type run datatype.Run

func (r run) size() int { return r.Count * r.Length }

// limit returns the offset after r's last byte.
func (r run) limit() int { return r.Offset + (r.Count-1)*r.Stride + r.Length }

// end returns the offset after the last of r's first n bytes.
func (r run) end(n int) int { return r.Offset + (n-1)/r.Length*r.Stride + (n-1)%r.Length + 1 }

// below counts r's bytes that lie below an offset.
func (r run) below(limit int) int {
	distance := max(limit-r.Offset, 0)
	return min(distance/r.Stride*r.Length+min(distance%r.Stride, r.Length), r.size())
}

// runs yields where the stream's bytes lie, from one up to another.
func (v view) runs(from, to int) iter.Seq[run] {
	return func(yield func(run) bool) {
		if v.tiles == nil && from < to {
			yield(run{v.offset + from, to - from, 1, to - from})
		}
		v.tiles.Runs(from, to-from)(func(r datatype.Run) bool {
			r.Offset += v.offset
			return yield(run(r))
		})
	}
}

// reach returns the first byte of the stream, from some byte on, that does not lie below an offset, or else the stream's size.
func (v view) reach(from, limit int) int {
	for r := range v.runs(from, v.size) {
		n := r.below(limit)
		if from += n; n < r.size() {
			break
		}
	}
	return from
}

// An outline is what the other ranks learn of a view.
type outline struct {
	lo, hi int // All its bytes lie within these offsets.
	size   int
	pieces int // It is 0 unless each piece lies beyond the one before.
}

func (v view) outline() outline {
	o, ascends := outline{size: v.size}, true
	for r := range v.runs(0, v.size) {
		if o.pieces == 0 {
			o.lo, o.hi = r.Offset, r.Offset
		}
		ascends = ascends && r.Offset >= o.hi
		o.lo, o.hi, o.pieces = min(o.lo, r.Offset), max(o.hi, r.limit()), o.pieces+r.Count
	}
	if !ascends {
		o.pieces = 0
	}
	return o
}

// A direction says which way a stream moves.
type direction bool

const (
	reading direction = false
	writing direction = true
)

// move copies between a part of a stream and the pieces of a window, which shows the file from an offset. It
// returns the rest of the stream.
func (dir direction) move(stream, window []byte, offset int, r run) []byte {
	at := r.Offset - offset
	for range r.Count {
		if dir == writing {
			copy(window[at:], stream[:r.Length])
		} else {
			copy(stream[:r.Length], window[at:])
		}
		stream, at = stream[r.Length:], at+r.Stride
	}
	return stream
}
