// Package datatype describes which bytes of memory a message is made of.
//
// A [Type] is a layout: a sequence of numbers and bools, each at a displacement in bytes. [Of]
// derives one from a Go type, and [Vector], [Indexed], [Struct], [Subarray] and the other
// constructors build larger ones by the rules of the MPI standard. A [Buffer] lays a Type over Go
// memory. [Slice] and [Ptr] make the usual ones, and [View] makes any other:
//
//	column := datatype.Vector(rows, 1, cols, datatype.Of[float64]())
//	third := datatype.View(matrix, 2, 1, column)
//
// What travels is a Buffer's packed stream: its values in order, with no gaps, in the machine's
// byte order. Sender and receiver may use different layouts of the same values.
//
// Constructors never panic. Given bad arguments they return a Type or Buffer whose Err says why,
// and all that is made from it carries the same error. Types and Buffers are immutable, and safe
// for concurrent use.
package datatype
