package op

import (
	"reflect"
	"slices"
)

// An instructionSet is the assembly for one family of processors.
type instructionSet struct {
	name  string
	width int // It is a vector's size in bytes.
	loops []vectorLoop
}

// A vectorLoop is an assembly function and the kinds that it serves. It checks nothing: it reads and
// writes the span's bytes, rounded down to whole vectors.
type vectorLoop struct {
	code  code
	loop  loop
	kinds []reflect.Kind
}

// Each of these lists the kinds that one loop after another serves. Kinds share a loop wherever the bits come out the same.
var (
	signedKinds         = [][]reflect.Kind{{reflect.Int8}, {reflect.Int16}, {reflect.Int32}, {reflect.Int64}}
	unsignedKinds       = [][]reflect.Kind{{reflect.Uint8}, {reflect.Uint16}, {reflect.Uint32}, {reflect.Uint64}}
	floatKinds          = [][]reflect.Kind{{reflect.Float32}, {reflect.Float64}, {reflect.Complex64}, {reflect.Complex128}}
	floatOrComplexKinds = [][]reflect.Kind{{reflect.Float32, reflect.Complex64}, {reflect.Float64, reflect.Complex128}}
	integerKinds        = [][]reflect.Kind{
		{reflect.Int8, reflect.Uint8}, {reflect.Int16, reflect.Uint16}, {reflect.Int32, reflect.Uint32}, {reflect.Int64, reflect.Uint64},
	}
	truthKinds = append([][]reflect.Kind{{reflect.Int8, reflect.Uint8, reflect.Bool}}, integerKinds[1:]...)
	bitKinds   = [][]reflect.Kind{slices.Concat(integerKinds...)}
)

// serve pairs an operation's loops with their kinds. The kinds that are left over have no vector loop.
func serve(c code, kinds [][]reflect.Kind, loops ...loop) (served []vectorLoop) {
	for i, l := range loops {
		served = append(served, vectorLoop{c, l, kinds[i]})
	}
	return served
}

func (t *table) addVectorLoops(set instructionSet) {
	for _, v := range set.loops {
		for _, kind := range v.kinds {
			l := &t[v.code][kind]
			l.vector, l.width = v.loop, set.width
		}
	}
}
