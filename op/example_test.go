package op_test

import (
	"fmt"
	"log"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

// A component binds the operation once a call, and then combines packed bytes as they arrive.
func ExampleOp_For() {
	mine, theirs := []float64{1, 2, 3}, []float64{10, 20, 30}
	buf := datatype.Slice(mine)
	kernel, err := op.Sum.For(buf.Type())
	if err != nil {
		log.Fatal(err)
	}
	total, _ := buf.Bytes()
	arrived, _ := datatype.Slice(theirs).Bytes()
	kernel.Combine(total, total, arrived)
	fmt.Println(mine)

	_, err = op.BitOr.For(buf.Type())
	fmt.Println(err)
	// Output:
	// [11 22 33]
	// invalid operation: BitOr does not apply to float64; it applies to integers of one kind
}

func ExampleNewOp() {
	type interval struct{ Low, High float64 }
	hull := op.NewOp(func(a, b interval) interval {
		return interval{min(a.Low, b.Low), max(a.High, b.High)}
	}).Commutative()

	mine, theirs := interval{1, 4}, interval{-2, 3}
	kernel, err := hull.For(datatype.Of[interval]())
	if err != nil {
		log.Fatal(err)
	}
	a, _ := datatype.Ptr(&mine).Bytes()
	b, _ := datatype.Ptr(&theirs).Bytes()
	kernel.Combine(a, a, b)
	fmt.Println(mine)
	// Output: {-2 4}
}
