package op

import "reflect"

//go:generate go run -C asmgen .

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

func (t *table) addVectorLoops(set instructionSet) {
	for _, v := range set.loops {
		for _, kind := range v.kinds {
			l := &t[v.code][kind]
			l.vector, l.width = v.loop, set.width
		}
	}
}
