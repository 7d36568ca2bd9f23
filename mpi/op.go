package mpi

import "github.com/starling-mpi/starling/op"

// An Op combines values. It applies to any layout of the elements that it knows, derived types too.
// Integers wrap, and Min and Max treat NaN and signed zeros as Go's min and max do.
type Op = op.Op

// These are the built-in operations.
var (
	// Sum and Prod apply to integers, floats, half floats and complex numbers.
	Sum  = op.Sum
	Prod = op.Prod
	// Min and Max apply to integers, floats and half floats.
	Min = op.Min
	Max = op.Max
	// LogicalAnd, LogicalOr and LogicalXor apply to bools, and to integers, of which all but 0 are true.
	LogicalAnd = op.LogicalAnd
	LogicalOr  = op.LogicalOr
	LogicalXor = op.LogicalXor
	// BitAnd, BitOr and BitXor apply to integers.
	BitAnd = op.BitAnd
	BitOr  = op.BitOr
	BitXor = op.BitXor
	// MinLoc and MaxLoc apply to a [Loc] of an integer or a float. A tie goes to the lower Index.
	MinLoc = op.MinLoc
	MaxLoc = op.MaxLoc
	// Replace gives its second operand. It is for windows.
	Replace = op.Replace
)

// A Loc is a Value and the Index at which it was found, for MinLoc and MaxLoc.
type Loc[T any] = op.Loc[T]

// NewOp makes an Op from an associative function; a comes from the lower ranks. If the order does
// not matter, the Op's Commutative method allows faster algorithms.
//
// combine may run on another goroutine, and must not call this package. If it panics, the communicator is
// revoked; see [ErrRevoked]. A blocking call then panics too, and a non-blocking one fails with the panic's
// value and stack.
func NewOp[T any](combine func(a, b T) T) Op { return op.NewOp(combine) }
