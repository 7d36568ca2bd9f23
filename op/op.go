// Package op holds the operations that reductions and accumulations apply. Programs use them under
// the same names in package mpi; components turn one into a [Kernel] and combine packed bytes.
//
// An operation applies to any layout of the elements that it knows, named and derived types included:
//
//	Sum, Prod                          integers, floats and complex numbers
//	Min, Max                           integers and floats
//	LogicalAnd, LogicalOr, LogicalXor  bools and integers; any non-zero is true, and true is 1
//	BitAnd, BitOr, BitXor              integers
//	MinLoc, MaxLoc                     [Loc] of an integer or a float
//	Replace                            anything
//	NewOp(func(a, b T) T)              T
//
// Sum, Prod, Min and Max also take [datatype.Float16] and [datatype.BFloat16], and round to nearest even.
//
// # Exact results
//
// A built-in operation gives the same bits on every processor, wherever a buffer is cut and, but
// for Replace, whichever operand comes first. Integers wrap. Min and Max follow Go's min and max:
// a NaN wins, and -0 is below +0. Complex products never use fused multiply-add.
//
// Processors disagree about the sign and payload of a NaN, so neither is kept: every NaN that a
// built-in operation computes is the quiet NaN with all bits set.
//
// # Vector instructions
//
// The arithmetic, logical and bit operations use AVX-512, AVX2 or NEON, whichever the processor has.
// GODEBUG=cpu.avx512f=off leaves AVX-512 unused, and the build tag purego leaves out all assembly.
package op

import (
	"errors"
	"fmt"
)

// ErrInvalid reports that an operation does not apply to a type's elements.
var ErrInvalid = errors.New("invalid operation")

// An Op combines values. Ops are comparable with ==, and safe for concurrent use.
// The zero Op applies to nothing.
type Op struct {
	user        *userOp // It is nil for a built-in operation.
	code        code    // It is codeNone for any other.
	commutative bool
}

// The built-in operations. The package overview says what each applies to.
var (
	Sum        = builtin(codeSum)
	Prod       = builtin(codeProd)
	Min        = builtin(codeMin)
	Max        = builtin(codeMax)
	LogicalAnd = builtin(codeLogicalAnd)
	LogicalOr  = builtin(codeLogicalOr)
	LogicalXor = builtin(codeLogicalXor)
	BitAnd     = builtin(codeBitAnd)
	BitOr      = builtin(codeBitOr)
	BitXor     = builtin(codeBitXor)
	MinLoc     = builtin(codeMinLoc)
	MaxLoc     = builtin(codeMaxLoc)
	Replace    = builtin(codeReplace) // It gives its second operand.
)

// A Loc is a value and where it was found. MinLoc and MaxLoc give the value that Min and Max would,
// with the lowest Index that has it. All NaNs count as one value, and -0 and +0 as two.
type Loc[T any] struct {
	Value T   // It is an integer or a float.
	Index int // It may be a rank, say, or a place in an array.
}

// A code numbers a built-in operation. Codes travel between processes, so new ones go last.
type code uint8

const (
	codeNone code = iota
	codeSum
	codeProd
	codeMin
	codeMax
	codeLogicalAnd
	codeLogicalOr
	codeLogicalXor
	codeBitAnd
	codeBitOr
	codeBitXor
	codeMinLoc
	codeMaxLoc
	codeReplace
	codeCount
)

var descriptions = [codeCount]struct{ name, domain string }{
	codeNone:       {"the zero Op", "nothing; use a built-in such as Sum, or NewOp"},
	codeSum:        {"Sum", "integers, floats or complex numbers of one kind"},
	codeProd:       {"Prod", "integers, floats or complex numbers of one kind"},
	codeMin:        {"Min", "integers or floats of one kind"},
	codeMax:        {"Max", "integers or floats of one kind"},
	codeLogicalAnd: {"LogicalAnd", "bools or integers of one kind"},
	codeLogicalOr:  {"LogicalOr", "bools or integers of one kind"},
	codeLogicalXor: {"LogicalXor", "bools or integers of one kind"},
	codeBitAnd:     {"BitAnd", "integers of one kind"},
	codeBitOr:      {"BitOr", "integers of one kind"},
	codeBitXor:     {"BitXor", "integers of one kind"},
	codeMinLoc:     {"MinLoc", "Loc[T], where T is an integer or a float"},
	codeMaxLoc:     {"MaxLoc", "Loc[T], where T is an integer or a float"},
	codeReplace:    {"Replace", "anything"},
}

func builtin(c code) Op { return Op{code: c, commutative: c != codeReplace} }

// Commutative returns o marked as safe to apply in any order, which is faster.
// A built-in operation is returned as it is.
func (o Op) Commutative() Op {
	if o.user != nil {
		o.commutative = true
	}
	return o
}

// String returns the operation's name, such as "Sum" or "NewOp[float64]".
func (o Op) String() string {
	if o.user != nil {
		return fmt.Sprintf("NewOp[%v]", o.user.operand)
	}
	return descriptions[o.code].name
}

// Code returns a number that names a built-in operation in every process and every version.
// It is never 0. For any other Op, Code returns 0 and false.
func (o Op) Code() (uint8, bool) { return uint8(o.code), o.code != codeNone }

// FromCode returns the built-in operation whose [Op.Code] is c, if there is one.
func FromCode(c uint8) (Op, bool) {
	if code(c) == codeNone || code(c) >= codeCount {
		return Op{}, false
	}
	return builtin(code(c)), true
}
