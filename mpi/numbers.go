package mpi

import (
	"github.com/starling-mpi/starling/coll"
	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/core/exact"
)

// A Float16 is a float in IEEE 754's binary16, with 11 bits of precision and finite values up to 65504. Sum,
// Prod, Min and Max take it as the float that it is, and round each result to nearest even.
//
//	func (h Float16) Float32() float32 // It returns h exactly.
type Float16 = datatype.Float16

// A BFloat16 has 8 bits of precision and the range of a float32. It is used as a [Float16] is.
//
//	func (h BFloat16) Float32() float32 // It returns h exactly.
type BFloat16 = datatype.BFloat16

// ToFloat16 rounds to the nearest Float16, and a tie to the even one. From 65520 on that is an infinity.
func ToFloat16(f float32) Float16 { return datatype.ToFloat16(f) }

// ToBFloat16 rounds to the nearest BFloat16, and a tie to the even one.
func ToBFloat16(f float32) BFloat16 { return datatype.ToBFloat16(f) }

// ExactSum returns the sum of all ranks' terms, rounded once. So its bits depend neither on the order of the
// terms nor on how many ranks hold them. Infinities and NaNs act as in IEEE 754, only the result can overflow,
// and a sum of zero is +0. All ranks call it, and it allocates nothing.
func ExactSum[T ~float32 | ~float64](c *Comm, terms []T) (T, error) {
	sum := exact.Of(terms)
	defer sum.Free()
	words := Slice(sum.Words())
	if err := c.core().Run(&core.Collective{Kind: coll.Allreduce, Name: "ExactSum", Dst: words, Src: words, Op: Sum}); err != nil {
		return 0, err
	}
	return exact.Round[T](sum), nil
}
