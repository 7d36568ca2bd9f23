package sm

import (
	"math/bits"
	"slices"

	"github.com/starling-mpi/starling/internal/sys/cpu"
	"github.com/starling-mpi/starling/op"
)

// A combiner reduces operands as the leaves of a binomial tree: ((0 1) (2 3)) ((4 5) 6). A group whose
// size is a power of two is a subtree of it, so every algorithm here gives the same bits.
type combiner struct {
	kernel   op.Kernel
	operands [][]byte // The caller fills these in, in the order of the ranks.
	spare    []byte
	small    [256]byte // This spares a short reduction the scratch pool.
}

// combinerFor readies the communicator's combiner for count operands of up to size bytes.
func (m *communicator) combinerFor(k op.Kernel, count, size int) *combiner {
	if m.combiner == nil {
		m.combiner = new(combiner)
	}
	tree := m.combiner
	tree.kernel, tree.operands = k, slices.Grow(tree.operands[:0], count)[:count]
	if need := 2 * bits.Len(uint(count-1)/2) * size; need <= len(tree.small) {
		tree.spare = tree.small[:]
	} else {
		tree.spare = m.c.Scratch(need)
	}
	return tree
}

// reduce writes to dst only in its last operation, so dst may be one of the operands.
func (tree *combiner) reduce(dst []byte) {
	switch {
	case len(tree.operands) == 1:
		cpu.CopyPreemptible(dst, tree.operands[0])
	case len(dst) > 0:
		tree.subtree(dst, tree.operands, tree.spare)
	}
	clear(tree.operands) // This lets go of the user's memory.
}

// subtree needs two operands or more.
func (tree *combiner) subtree(dst []byte, operands [][]byte, spare []byte) {
	n, half := len(dst), 1<<bits.Len(uint(len(operands)-1)/2)
	left, right := operands[0], operands[half]
	if half > 1 {
		left = spare[:n]
		tree.subtree(left, operands[:half], spare[n:])
	}
	if len(operands) > half+1 {
		right = spare[n : 2*n]
		tree.subtree(right, operands[half:], spare[2*n:])
	}
	tree.kernel.Combine(dst, left, right)
}
