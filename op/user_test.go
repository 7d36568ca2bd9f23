package op_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/op"
)

// An affine is the map x -> Scale*x + Shift. Composing them is associative but not commutative.
type affine struct{ Scale, Shift int64 }

func compose(a, b affine) affine { return affine{a.Scale * b.Scale, a.Shift*b.Scale + b.Shift} }

// padded has padding between its fields, inside an array and at its end.
type padded struct {
	Seen  bool
	Total float64
	Parts [2]part
	last  int8
}

type part struct {
	Tag   uint8
	Count int16
}

func mergePadded(a, b padded) padded {
	return padded{a.Seen || b.Seen, a.Total + b.Total, [2]part{a.Parts[0], b.Parts[1]}, b.last}
}

func TestLowerRanksComeFirst(t *testing.T) {
	o := op.NewOp(compose)
	total := []affine{{10, 1}, {2, 0}}
	for rank := int64(1); rank < 5; rank++ {
		total = combine(t, o, total, []affine{{10, rank + 1}, {2, 1}})
	}
	require.Equal(t, []affine{{100000, 12345}, {32, 15}}, total)
}

func TestPaddedOperands(t *testing.T) {
	var a, b, want []padded
	for i := range uint8(9) {
		x := padded{i%2 == 0, float64(i) / 3, [2]part{{i, -1}, {i + 10, -2}}, 5}
		y := padded{i%3 == 0, 1e9, [2]part{{i + 20, 300}, {i + 30, 400}}, -int8(i)}
		a, b, want = append(a, x), append(b, y), append(want, mergePadded(x, y))
	}
	require.Equal(t, want, combine(t, op.NewOp(mergePadded), a, b))
}

func TestCommutativeMarksACopy(t *testing.T) {
	plain := op.NewOp(func(a, b int) int { return a + b })
	marked := plain.Commutative()
	require.False(t, kernelFor[int](t, plain).Commutative())
	require.True(t, kernelFor[int](t, marked).Commutative())
	require.True(t, marked == plain.Commutative() && marked != plain)
	require.Equal(t, []int{4, 6}, combine(t, marked, []int{1, 2}, []int{3, 4}))
}

func TestPanicInUserFunctionPassesThrough(t *testing.T) {
	k := kernelFor[byte](t, op.NewOp(func(_, _ byte) byte { panic("mine") }))
	require.PanicsWithValue(t, "mine", func() { k.Combine([]byte{0}, []byte{1}, []byte{2}) })
}
