package op

import (
	"sync"

	"github.com/starling-mpi/starling/datatype"
)

// The half floats are combined as float32, and then rounded. That is the same as one rounding, since a float32
// has over twice their precision.

// A halfRow has something for each of Sum, Prod, Min and Max.
type halfRow[T any] [codeMax + 1]T

// halfLoops is the operations on one half float.
type halfLoops struct {
	layout *datatype.Type
	byCode halfRow[loops]
}

// allHalfLoops is built on first use, as most programs need none.
var allHalfLoops = sync.OnceValue(func() []halfLoops {
	width, float16, bfloat16 := halfVectorLoops()
	return []halfLoops{newHalfLoops(datatype.ToFloat16, width, float16), newHalfLoops(datatype.ToBFloat16, width, bfloat16)}
})

func newHalfLoops[T interface{ Float32() float32 }](round func(float32) T, width int, vector halfRow[loop]) halfLoops {
	half := halfLoops{layout: datatype.Of[T]()}
	for c, combine := range map[code]func(a, b float32) float32{
		codeSum:  func(a, b float32) float32 { return a + b },
		codeProd: func(a, b float32) float32 { return a * b },
		codeMin:  func(a, b float32) float32 { return min(a, b) },
		codeMax:  func(a, b float32) float32 { return max(a, b) },
	} {
		scalar := denseLoop(func(a, b T) T { return round(canonical(combine(a.Float32(), b.Float32()))) })
		half.byCode[c] = loops{unit: sizeOf[T](), scalar: scalar, vector: vector[c], width: width}
	}
	return half
}

// halfLoopsFor returns nil unless t is made of one half float. The code is at most codeMax.
func halfLoopsFor(c code, t *datatype.Type) *loops {
	all := allHalfLoops()
	for i := range all {
		if t.Holds(all[i].layout) {
			return &all[i].byCode[c]
		}
	}
	return nil
}
