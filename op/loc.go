package op

import (
	"math"
	"sync"

	"github.com/starling-mpi/starling/datatype"
)

// locLoops is MinLoc and MaxLoc for one Loc[T].
type locLoops struct {
	layout   *datatype.Type
	min, max loops
}

// allLocLoops is built on first use, as most programs need none. The commonest types come first.
var allLocLoops = sync.OnceValue(func() []locLoops {
	return []locLoops{
		newLocLoops[float64](), newLocLoops[int64](), newLocLoops[float32](), newLocLoops[int32](),
		newLocLoops[uint64](), newLocLoops[uint32](), newLocLoops[int16](), newLocLoops[uint16](),
		newLocLoops[int8](), newLocLoops[uint8](),
	}
})

func newLocLoops[T integer | float]() locLoops {
	layout := datatype.Of[Loc[T]]()
	return locLoops{
		layout: layout,
		min:    loops{unit: layout.Size(), scalar: func(s span) { pickLocs[T](s, false) }},
		max:    loops{unit: layout.Size(), scalar: func(s span) { pickLocs[T](s, true) }},
	}
}

// locLoopsFor returns nil unless t is made of Locs.
func locLoopsFor(c code, t *datatype.Type) *loops {
	all := allLocLoops()
	for i := range all {
		if !t.Holds(all[i].layout) {
			continue
		}
		if c == codeMinLoc {
			return &all[i].min
		}
		return &all[i].max
	}
	return nil
}

// pickLocs keeps the least, or the greatest, of each pair. Packed, Index follows Value directly.
func pickLocs[T integer | float](s span, greatest bool) {
	size := sizeOf[T]()
	unit := size + sizeOf[int]()
	checkWhole(s.n, unit)
	for i := 0; i < s.n; i += unit {
		x := Loc[T]{*at[T](s.a, i), *at[int](s.a, i+size)}
		y := Loc[T]{*at[T](s.b, i), *at[int](s.b, i+size)}
		switch {
		case x.Value < y.Value:
			if greatest {
				x = y
			}
		case x.Value > y.Value:
			if !greatest {
				x = y
			}
		default:
			x = breakTie(x, y, greatest)
		}
		*at[T](s.dst, i), *at[int](s.dst, i+size) = x.Value, x.Index
	}
}

// breakTie picks between values of which neither is less: they are equal, or one is a NaN.
func breakTie[T integer | float](x, y Loc[T], greatest bool) Loc[T] {
	xPriority, yPriority := tiePriority(float64(x.Value), greatest), tiePriority(float64(y.Value), greatest)
	if yPriority > xPriority || yPriority == xPriority && y.Index < x.Index {
		x = y
	}
	x.Value = canonical(x.Value)
	return x
}

// tiePriority ranks a value in a tie: a NaN first, then the zero whose sign is sought.
func tiePriority(v float64, greatest bool) int {
	switch {
	case math.IsNaN(v):
		return 2
	case math.Signbit(v) != greatest:
		return 1
	}
	return 0
}
