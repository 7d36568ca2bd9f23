package coll

import (
	"cmp"
	"slices"
	"sort"

	"github.com/starling-mpi/starling/datatype"
)

// A spanIndex tells in logarithmic time whether a Buffer overlaps any of a set. Its spans are sorted
// by their starts, and each one's end is the highest so far.
type spanIndex []span

type span struct{ lo, hi uintptr }

func (x *spanIndex) build(buffers []datatype.Buffer) {
	spans := (*x)[:0]
	for _, b := range buffers {
		if lo, hi := b.Span(); lo < hi {
			spans = append(spans, span{lo, hi})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	for i := 1; i < len(spans); i++ {
		spans[i].hi = max(spans[i].hi, spans[i-1].hi)
	}
	*x = spans
}

func (x spanIndex) meets(b datatype.Buffer) bool {
	lo, hi := b.Span()
	before := sort.Search(len(x), func(i int) bool { return x[i].lo >= hi })
	return before > 0 && x[before-1].hi > lo
}
