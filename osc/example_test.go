package osc_test

import (
	"fmt"
	"math"
	"reflect"

	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
)

// A component whose hardware only compares and swaps computes the new value at the origin.
func ExampleAtomic_Next() {
	a := osc.Atomic{Kind: reflect.Float64, Code: osc.CodeOf(op.Max), Operand: math.Float64bits(2.5)}
	fmt.Println(math.Float64frombits(a.Next(math.Float64bits(-7))))
	// Output: 2.5
}
