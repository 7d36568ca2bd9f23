package tuned

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Reductions keep their order, and gathers their runs, only if each tree is numbered in preorder.
func TestTreesAreInPreorder(t *testing.T) {
	for name, s := range map[string]shape{"knomial": knomial, "binary": binary, "chains": chains} {
		for size := 2; size <= 70; size++ {
			for _, fanout := range []int{2, 3, 4, 7, maxFanout} {
				next := 0
				var visit func(v, wantParent int)
				visit = func(v, wantParent int) {
					parent, children := s(v, size, fanout, nil)
					if v != next || parent != wantParent {
						t.Fatalf("%s of %d with fan-out %d: node %d, child of %d, comes as number %d below %d",
							name, size, fanout, v, parent, next, wantParent)
					}
					next++
					for _, child := range children {
						visit(child, v)
					}
				}
				visit(0, none)
				require.Equal(t, size, next)
			}
		}
	}
}

func TestTreeShapes(t *testing.T) {
	children := func(s shape, v, size, fanout int) []int {
		_, children := s(v, size, fanout, nil)
		return children
	}
	require.Equal(t, []int{1, 2, 4, 8}, children(knomial, 0, 13, 2))
	require.Equal(t, []int{1, 2, 3, 6, 9}, children(knomial, 0, 13, 3))
	require.Equal(t, []int{1, 7}, children(binary, 0, 13, 2))
	require.Equal(t, []int{1, 5, 9}, children(chains, 0, 13, 3))
	require.Equal(t, []int{1}, children(chains, 0, 13, 1))
}
