package am

import (
	"encoding/binary"
	"reflect"
	"sync/atomic"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/internal/sys/shm"
	"github.com/starling-mpi/starling/op"
	"github.com/starling-mpi/starling/osc"
)

// Words are updated with the processor's atomic instructions, and all other elements under their
// rank's accumulate lock. The choice depends on the type alone, so all who update one place make the same one.

func isWord(a osc.Atomic) bool { return a.Kind != reflect.Complex64 && a.Type() != nil }

// blockSize is how many bytes are combined at a time, on the stack.
const blockSize = 256

// accumulateWords combines a block at a time, with vector instructions, and then swaps each word in.
// Only a word that has changed meanwhile is done again.
func accumulateWords(words, operands []byte, a osc.Atomic, kernel op.Kernel) {
	for len(words) > 0 {
		n := min(len(words), blockSize)
		if a.Width() == 4 {
			accumulate32(words[:n], operands, a, kernel)
		} else {
			accumulate64(words[:n], operands, a, kernel)
		}
		words, operands = words[n:], operands[n:]
	}
}

var native = binary.NativeEndian

func accumulate32(block, operands []byte, a osc.Atomic, kernel op.Kernel) {
	var before, after [blockSize / 4]uint32
	words := shm.Slice[atomic.Uint32](block, len(block)/4)
	for i := range before[:len(words)] {
		before[i] = words[i].Load()
	}
	kernel.Combine(cast.Bytes(after[:len(words)]), cast.Bytes(before[:]), operands)
	for i := range before[:len(words)] {
		if !words[i].CompareAndSwap(before[i], after[i]) {
			a.Operand = uint64(native.Uint32(operands[4*i:]))
			a.Apply(block[4*i:])
		}
	}
}

func accumulate64(block, operands []byte, a osc.Atomic, kernel op.Kernel) {
	var before, after [blockSize / 8]uint64
	words := shm.Slice[atomic.Uint64](block, len(block)/8)
	for i := range before[:len(words)] {
		before[i] = words[i].Load()
	}
	kernel.Combine(cast.Bytes(after[:len(words)]), cast.Bytes(before[:]), operands)
	for i := range before[:len(words)] {
		if !words[i].CompareAndSwap(before[i], after[i]) {
			a.Operand = native.Uint64(operands[8*i:])
			a.Apply(block[8*i:])
		}
	}
}

// combine applies packed operands to a place's packed stream, from start on. It needs the accumulate lock.
func combine(place datatype.Buffer, start int, operands []byte, kernel op.Kernel) {
	if run, ok := place.Bytes(); ok {
		run = run[start:][:len(operands)]
		kernel.Combine(run, run, operands)
		return
	}
	var block [4 * blockSize]byte
	step := len(block) / kernel.Unit() * kernel.Unit()
	for done := 0; done < len(operands); done += step {
		values := block[:min(step, len(operands)-done)]
		place.PackAt(values, start+done)
		kernel.Combine(values, values, operands[done:])
		place.UnpackAt(values, start+done)
	}
}

// applyLocked is Atomic.Apply for a number of 8 bytes that is not a word. It needs the accumulate lock.
func applyLocked(a osc.Atomic, number []byte) (previous uint64) {
	previous = native.Uint64(number)
	if next := a.Next(previous); next != previous {
		native.PutUint64(number, next)
	}
	return previous
}
