package op_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

func TestLongBuffers(t *testing.T) {
	const n = 150_001 // This is a little over two chunks.
	a, b, sums := make([]int32, n), make([]int32, n), make([]int32, n)
	for i := range int32(n) {
		a[i], b[i], sums[i] = i, 2*i, 3*i
	}
	require.True(t, slices.Equal(sums, combine(t, op.Sum, a, b)))
	require.True(t, slices.Equal(b, combine(t, op.Replace, a, b)))
}

func TestForLooksAtTheSignature(t *testing.T) {
	f64, i32, i64 := datatype.Of[float64](), datatype.Of[int32](), datatype.Of[int64]()
	mixed := datatype.Of[padded]()
	handMadeLoc := datatype.Struct(
		datatype.Field{Offset: 32, Count: 1, Type: i32}, datatype.Field{Offset: -8, Count: 1, Type: i64})
	pairOp, paddedOp := op.NewOp(compose), op.NewOp(mergePadded)
	for _, tc := range []struct {
		op   op.Op
		typ  *datatype.Type
		unit int // It is 0 if the operation does not apply.
	}{
		{op.Sum, datatype.Vector(3, 2, 5, f64), 8},
		{op.Max, datatype.Resized(0, -4, i32), 4},
		{op.Sum, datatype.Of[struct{ X, Y, Z float32 }](), 4},
		{op.Prod, datatype.Of[[3]complex128](), 16},
		{op.Sum, mixed, 0},
		{op.MinLoc, datatype.Vector(3, 1, 2, datatype.Of[op.Loc[float32]]()), 12},
		{op.MaxLoc, handMadeLoc, 12},
		{op.MinLoc, datatype.Contiguous(3, i64), 0},
		{op.MinLoc, datatype.Of[op.Loc[complex128]](), 0},
		{op.MinLoc, datatype.Of[op.Loc[bool]](), 0},
		{op.Replace, datatype.Contiguous(5, f64), 8},
		{op.Replace, mixed, 1},
		{pairOp, datatype.Vector(4, 1, 3, i64), 16},
		{pairOp, datatype.Contiguous(3, i64), 0},
		{pairOp, datatype.Contiguous(2, f64), 0},
		{paddedOp, datatype.Contiguous(7, mixed), mixed.Size()},
		{paddedOp, datatype.Contiguous(mixed.Size(), datatype.Of[byte]()), 0},
		{op.NewOp(func(a, _ struct{}) struct{} { return a }), f64, 0},
	} {
		k, err := tc.op.For(tc.typ)
		if tc.unit == 0 {
			require.ErrorIs(t, err, op.ErrInvalid, "%v for %v", tc.op, tc.typ)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, tc.unit, k.Unit(), "%v for %v", tc.op, tc.typ)
	}
}

func TestEveryOpAppliesToNoData(t *testing.T) {
	empties := []*datatype.Type{
		datatype.Buffer{}.Type(), datatype.Of[struct{}](), datatype.Contiguous(0, datatype.Of[float64]()),
	}
	for _, o := range append(slices.Clone(builtins), op.NewOp(compose)) {
		for _, empty := range empties {
			k, err := o.For(empty)
			require.NoError(t, err)
			require.Positive(t, k.Unit())
			k.Combine(nil, nil, nil)
		}
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	type named struct{ Name string }
	f64 := datatype.Of[float64]()
	for want, o := range map[string]op.Op{
		"BitXor does not apply to float64; it applies to integers":     op.BitXor,
		"MinLoc does not apply to float64; it applies to Loc[T]":       op.MinLoc,
		"to float64; it applies to types made of whole op_test.affine": op.NewOp(compose),
		"the zero Op applies to nothing":                               op.Op{}.Commutative(),
		"NewOp[float64]: the function is nil":                          op.NewOp[float64](nil),
		"Name":                                                         op.NewOp(func(a, _ named) named { return a }),
	} {
		_, err := o.For(f64)
		require.ErrorIs(t, err, op.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

func TestInvalidTypeKeepsItsOwnError(t *testing.T) {
	for _, bad := range []*datatype.Type{nil, datatype.Contiguous(-1, datatype.Of[int]()), datatype.Of[*int]()} {
		for _, o := range []op.Op{op.Sum, op.MinLoc, op.Replace, op.NewOp(compose)} {
			_, err := o.For(bad)
			require.ErrorIs(t, err, datatype.ErrInvalid)
		}
	}
}

func TestCombineRefusesBadLengths(t *testing.T) {
	for _, k := range []op.Kernel{
		kernelFor[float64](t, op.Sum), kernelFor[complex64](t, op.Sum), kernelFor[int32](t, op.Replace),
		kernelFor[op.Loc[int32]](t, op.MinLoc),
		kernelFor[affine](t, op.NewOp(compose)), kernelFor[padded](t, op.NewOp(mergePadded)),
	} {
		for _, count := range []int{1, 40} {
			whole := make([]byte, count*k.Unit())
			cut := whole[:len(whole)-k.Unit()/2]
			require.Panics(t, func() { k.Combine(whole, cut, whole) })
			require.Panics(t, func() { k.Combine(whole, whole, cut) })
			require.Panics(t, func() { k.Combine(cut, cut, cut) })
		}
	}
}

func TestNothingAllocates(t *testing.T) {
	for o, typ := range map[op.Op]*datatype.Type{
		op.Sum:                datatype.Of[float64](),
		op.MaxLoc:             datatype.Of[op.Loc[uint8]](),
		op.Replace:            datatype.Of[padded](),
		op.NewOp(compose):     datatype.Of[affine](),
		op.NewOp(mergePadded): datatype.Of[padded](),
	} {
		allocs := testing.AllocsPerRun(10, func() {
			k, err := o.For(typ)
			if err != nil {
				t.Fatal(err)
			}
			var dst, a, b [256]byte
			k.Combine(dst[:9*k.Unit()], a[:], b[:])
		})
		require.Zero(t, allocs, o)
	}
}

func TestOperandsOnAStackThatMoves(t *testing.T) {
	var deepen func(depth int) byte
	deepen = func(depth int) byte {
		if depth == 0 {
			return 0
		}
		return deepen(depth-1) + 1
	}
	k := kernelFor[byte](t, op.NewOp(func(a, b byte) byte { return a + b + deepen(256<<a) }))
	result := make(chan []byte)
	go func() {
		dst, a, b := [4]byte{}, [4]byte{1, 3, 5, 7}, [4]byte{10, 20, 30, 40}
		k.Combine(dst[:], a[:], b[:])
		result <- bytes.Clone(dst[:])
	}()
	require.Equal(t, []byte{11, 23, 35, 47}, <-result)
}

func TestCodesAreStable(t *testing.T) {
	names := []string{
		"Sum", "Prod", "Min", "Max", "LogicalAnd", "LogicalOr", "LogicalXor",
		"BitAnd", "BitOr", "BitXor", "MinLoc", "MaxLoc", "Replace",
	}
	for c := range 256 {
		o, ok := op.FromCode(uint8(c))
		require.Equal(t, 1 <= c && c <= len(names), ok, c)
		if !ok {
			require.Zero(t, o)
			continue
		}
		require.True(t, o == builtins[c-1] && o == o.Commutative())
		require.Equal(t, names[c-1], o.String())
		back, ok := o.Code()
		require.True(t, ok)
		require.EqualValues(t, c, back)
		k, err := o.For(datatype.Of[op.Loc[int]]())
		require.NoError(t, err)
		require.Equal(t, o != op.Replace, k.Commutative())
	}
	for _, o := range []op.Op{{}, op.NewOp(compose)} {
		_, ok := o.Code()
		require.False(t, ok)
	}
}

func BenchmarkForAndCombineOne(b *testing.B) {
	benchmarkOne[float64](b, op.Sum)
	benchmarkOne[op.Loc[float64]](b, op.MinLoc)
	benchmarkOne[affine](b, op.NewOp(compose))
	benchmarkOne[padded](b, op.NewOp(mergePadded))
}

func benchmarkOne[T any](b *testing.B, o op.Op) {
	typ, dst, src := datatype.Of[T](), pack(b, make([]T, 1)), pack(b, make([]T, 1))
	b.Run(o.String(), func(b *testing.B) {
		for b.Loop() {
			k, _ := o.For(typ)
			k.Combine(dst, src, src)
		}
	})
}
