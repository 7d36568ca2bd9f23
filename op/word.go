package op

import (
	"math"
	"reflect"
)

// addWords gives a short cut to the commonest reductions of all, those of one int or float64, where
// setting up a loop costs more than the work.
func (t *table) addWords() {
	t[codeSum][reflect.Int64].word = func(a, b uint64) uint64 { return a + b }
	t[codeMin][reflect.Int64].word = func(a, b uint64) uint64 { return uint64(min(int64(a), int64(b))) }
	t[codeMax][reflect.Int64].word = func(a, b uint64) uint64 { return uint64(max(int64(a), int64(b))) }
	t[codeSum][reflect.Float64].word = func(a, b uint64) uint64 { return toWord(toFloat(a) + toFloat(b)) }
	t[codeMin][reflect.Float64].word = func(a, b uint64) uint64 { return toWord(min(toFloat(a), toFloat(b))) }
	t[codeMax][reflect.Float64].word = func(a, b uint64) uint64 { return toWord(max(toFloat(a), toFloat(b))) }
}

func toFloat(word uint64) float64 { return math.Float64frombits(word) }
func toWord(v float64) uint64     { return math.Float64bits(canonical(v)) }
