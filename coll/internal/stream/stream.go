// Package stream cuts up the packed bytes of a collective.
package stream

// A Span is a range of bytes.
type Span struct{ Start, End int }

// Len returns the number of bytes.
func (s Span) Len() int { return s.End - s.Start }

// Of returns that part of data.
func (s Span) Of(data []byte) []byte { return data[s.Start:s.End] }

// Meets reports whether two spans overlap.
func (s Span) Meets(t Span) bool { return s.Start < t.End && t.Start < s.End }

// Halves cuts s at a multiple of unit.
func (s Span) Halves(unit int) (lower, upper Span) {
	middle := s.Start + s.Len()/unit/2*unit
	return Span{s.Start, middle}, Span{middle, s.End}
}

// Parts divide Size bytes into Count parts of Each, but for the last ones, which may be short or empty.
type Parts struct{ Size, Each, Count int }

// At returns part i, which is empty from Count on.
func (p Parts) At(i int) Span { return Span{min(i*p.Each, p.Size), min((i+1)*p.Each, p.Size)} }

// Divide makes count parts of whole units.
func Divide(size, count, unit int) Parts {
	return Parts{size, (size/unit + count - 1) / count * unit, count}
}

// Segments makes the messages of a pipeline, of about the given length and of whole units. A length of
// 0 makes just one. The last is always short, if need be empty, so ranks that disagree about the size
// disagree about a segment that they both have.
func Segments(size, length, unit int) Parts {
	each := max(length/unit, 1) * unit
	if length == 0 || size < each {
		return Parts{size, size, 1}
	}
	return Parts{size, each, size/each + 1}
}
