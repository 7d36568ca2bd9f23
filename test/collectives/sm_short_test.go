package collectives

import "testing"

// A rank whose buffers have no gaps takes a shortcut, and mixed layouts have the others take the general way beside it.
func TestSMShortCalls(t *testing.T) {
	s := inSharedMemory("in the cells")
	s.Collectives = []string{"bcast", "gather", "allgather", "reduce", "allreduce", "scan", "exscan"}
	s.ranks, s.Sizes, s.Calls = []int{2, 3, 5}, []int{1, 12, 0, 5, 13}, 42
	check(t, s)
}
