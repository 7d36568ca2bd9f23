package osc

import (
	"encoding/binary"
	"reflect"
	"sync/atomic"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/op"
)

// An Atomic is an operation on one number of 4 or 8 bytes. Values are the number's bits, in the low
// end of a uint64.
type Atomic struct {
	Kind     reflect.Kind // It is an integer or float of 4 or 8 bytes, or Complex64.
	Code     Code         // It says what happens to the number.
	Operand  uint64       // It is the second operand, and the number in memory is the first.
	Expected uint64       // Only CompareSwap uses it.
}

// A Code is Load, CompareSwap or a built-in operation, and means the same in every process.
type Code uint8

// The Codes that name no op.Op.
const (
	// Load changes nothing.
	Load Code = 0xff - iota
	// CompareSwap stores the Operand if the number has the Expected bits.
	CompareSwap
)

// CodeOf returns the Code of a built-in operation, and 0 for any other.
func CodeOf(o op.Op) Code {
	code, _ := o.Code()
	return Code(code)
}

// Op undoes CodeOf. For any other Code it returns the zero Op, which applies to nothing.
func (c Code) Op() op.Op {
	o, _ := op.FromCode(uint8(c))
	return o
}

var (
	sum, replace = CodeOf(op.Sum), CodeOf(op.Replace)

	numbers = [...]*datatype.Type{
		reflect.Int32: datatype.Of[int32](), reflect.Uint32: datatype.Of[uint32](), reflect.Float32: datatype.Of[float32](),
		reflect.Int64: datatype.Of[int64](), reflect.Uint64: datatype.Of[uint64](), reflect.Float64: datatype.Of[float64](),
		reflect.Complex64: datatype.Of[complex64](),
	}
)

// Type returns the number's Type, or nil if the Kind is not allowed. As in package datatype, an int is an Int64.
func (a Atomic) Type() *datatype.Type {
	if a.Kind >= reflect.Kind(len(numbers)) {
		return nil
	}
	return numbers[a.Kind]
}

// Width returns the number's size in bytes.
func (a Atomic) Width() int {
	if a.Kind == reflect.Int32 || a.Kind == reflect.Uint32 || a.Kind == reflect.Float32 {
		return 4
	}
	return 8
}

// Next returns what the operation makes of a value.
func (a Atomic) Next(value uint64) uint64 {
	switch {
	case a.Code == Load, a.Code == CompareSwap && value != a.Expected:
		return value
	case a.Code == CompareSwap, a.Code == replace:
		return a.Operand
	}
	kernel, _ := a.Code.Op().For(a.Type())
	var x, y [8]byte
	if a.Width() == 4 {
		binary.NativeEndian.PutUint32(x[:], uint32(value))
		binary.NativeEndian.PutUint32(y[:], uint32(a.Operand))
		kernel.Combine(x[:4], x[:4], y[:4])
		return uint64(binary.NativeEndian.Uint32(x[:]))
	}
	binary.NativeEndian.PutUint64(x[:], value)
	binary.NativeEndian.PutUint64(y[:], a.Operand)
	kernel.Combine(x[:], x[:], y[:])
	return binary.NativeEndian.Uint64(x[:])
}

// Apply performs the operation on the aligned word at the start of memory, with the processor's atomic
// instructions, and returns its previous value. There are none for Complex64, which is aligned to only half its size.
func (a Atomic) Apply(memory []byte) (previous uint64) {
	if a.Width() == 4 {
		return uint64(a.apply32(shm.At[atomic.Uint32](memory)))
	}
	word := shm.At[atomic.Uint64](memory)
	switch {
	case a.Code == sum && a.Kind != reflect.Float64:
		return word.Add(a.Operand) - a.Operand
	case a.Code == replace:
		return word.Swap(a.Operand)
	}
	for {
		old := word.Load()
		if a.onlyReads(old) || word.CompareAndSwap(old, a.Next(old)) {
			return old
		}
	}
}

func (a Atomic) apply32(word *atomic.Uint32) uint32 {
	switch operand := uint32(a.Operand); {
	case a.Code == sum && a.Kind != reflect.Float32:
		return word.Add(operand) - operand
	case a.Code == replace:
		return word.Swap(operand)
	}
	for {
		old := word.Load()
		if a.onlyReads(uint64(old)) || word.CompareAndSwap(old, uint32(a.Next(uint64(old)))) {
			return old
		}
	}
}

// onlyReads spares a rank that watches a word from taking its cache line away from the writer.
func (a Atomic) onlyReads(value uint64) bool {
	return a.Code == Load || a.Code == CompareSwap && value != a.Expected
}
