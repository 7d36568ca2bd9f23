package op_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/op"
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type float interface{ ~float32 | ~float64 }

type (
	celsius float64
	count   uint16
	flag    bool
)

var builtins = []op.Op{
	op.Sum, op.Prod, op.Min, op.Max, op.LogicalAnd, op.LogicalOr, op.LogicalXor,
	op.BitAnd, op.BitOr, op.BitXor, op.MinLoc, op.MaxLoc, op.Replace,
}

func pack[T any](t testing.TB, values []T) []byte {
	t.Helper()
	// A byte in front leaves the result misaligned.
	packed, err := datatype.Pack([]byte{0}, datatype.Slice(values))
	require.NoError(t, err)
	return packed[1:]
}

func unpack[T any](t testing.TB, packed []byte) []T {
	t.Helper()
	values := make([]T, len(packed)/datatype.Of[T]().Size())
	_, err := datatype.Unpack(datatype.Slice(values), packed)
	require.NoError(t, err)
	return values
}

func kernelFor[T any](t testing.TB, o op.Op) op.Kernel {
	t.Helper()
	k, err := o.For(datatype.Of[T]())
	require.NoError(t, err)
	return k
}

// combine applies o in every way that must give the same bytes, and returns the result.
func combine[T any](t *testing.T, o op.Op, a, b []T) []T {
	t.Helper()
	k := kernelFor[T](t, o)
	x, y := pack(t, a), pack(t, b)
	want := make([]byte, len(x))
	k.Combine(want, x, y)
	require.Equal(t, pack(t, a), x, "%v changed a", o)
	require.Equal(t, pack(t, b), y, "%v changed b", o)

	got := make([]byte, len(x))
	for i := 0; i < len(got); i += k.Unit() {
		k.Combine(got[i:i+k.Unit()], x[i:], y[i:])
	}
	require.Equal(t, want, got, "%v, one operand at a time", o)
	if k.Commutative() {
		k.Combine(got, y, x)
		require.Equal(t, want, got, "%v, operands swapped", o)
	}
	k.Combine(x, x, y)
	require.Equal(t, want, x, "%v into a", o)
	k.Combine(y, pack(t, a), y)
	require.Equal(t, want, y, "%v into b", o)
	return unpack[T](t, want)
}

// checkModels tries all pairs of values. Exactly the operations that have a model must apply to T.
// Results are compared as text, which tells -0 from +0 and makes all NaNs alike.
func checkModels[T any](t *testing.T, values []T, models map[op.Op]func(a, b T) T) {
	var a, b []T
	for _, x := range values {
		for _, y := range values {
			a, b = append(a, x), append(b, y)
		}
	}
	models[op.Replace] = func(_, b T) T { return b }
	t.Run(fmt.Sprintf("%T", values[0]), func(t *testing.T) {
		for _, o := range builtins {
			model, applies := models[o]
			if !applies {
				_, err := o.For(datatype.Of[T]())
				require.ErrorIs(t, err, op.ErrInvalid, o)
				continue
			}
			for i, got := range combine(t, o, a, b) {
				if want := model(a[i], b[i]); fmt.Sprint(want) != fmt.Sprint(got) {
					t.Fatalf("%v(%v, %v) = %v, want %v", o, a[i], b[i], got, want)
				}
			}
		}
	})
}

func integerEdges[T integer]() []T {
	top := T(1) << (8*datatype.Of[T]().Size() - 1)
	return []T{0, 1, 2, 3, 100, ^T(0), ^T(6), top, top - 1, top + 1, top / 3}
}

func floatEdges[T float]() []T {
	var edges []T
	for _, v := range []float64{
		0, 1, 0.1, math.Inf(1), math.NaN(),
		math.MaxFloat32, math.MaxFloat64, math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat64,
	} {
		edges = append(edges, T(v), T(-v))
	}
	return edges
}

func checkIntegers[T integer](t *testing.T) {
	truth := map[bool]T{true: 1}
	checkModels(t, integerEdges[T](), map[op.Op]func(a, b T) T{
		op.Sum:        func(a, b T) T { return a + b },
		op.Prod:       func(a, b T) T { return a * b },
		op.Min:        func(a, b T) T { return min(a, b) },
		op.Max:        func(a, b T) T { return max(a, b) },
		op.LogicalAnd: func(a, b T) T { return truth[a != 0 && b != 0] },
		op.LogicalOr:  func(a, b T) T { return truth[a != 0 || b != 0] },
		op.LogicalXor: func(a, b T) T { return truth[(a != 0) != (b != 0)] },
		op.BitAnd:     func(a, b T) T { return a & b },
		op.BitOr:      func(a, b T) T { return a | b },
		op.BitXor:     func(a, b T) T { return a ^ b },
	})
	checkLocs(t, integerEdges[T]())
}

func TestIntegers(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkIntegers[int], checkIntegers[int8], checkIntegers[int16], checkIntegers[int32], checkIntegers[int64],
		checkIntegers[uint], checkIntegers[uint8], checkIntegers[uint16], checkIntegers[uint32], checkIntegers[uint64],
		checkIntegers[uintptr], checkIntegers[count],
	} {
		check(t)
	}
}

func checkFloats[T float](t *testing.T) {
	checkModels(t, floatEdges[T](), map[op.Op]func(a, b T) T{
		op.Sum:  func(a, b T) T { return a + b },
		op.Prod: func(a, b T) T { return a * b },
		op.Min:  func(a, b T) T { return min(a, b) },
		op.Max:  func(a, b T) T { return max(a, b) },
	})
	checkLocs(t, floatEdges[T]())
}

func TestFloats(t *testing.T) {
	checkFloats[float32](t)
	checkFloats[float64](t)
	checkFloats[celsius](t)
}

// checkComplex keeps to values whose products are exact, as Go's own * may be fused.
func checkComplex[T complex64 | complex128](t *testing.T) {
	values := []T{0, 1, 1i, 2 - 3i, -0.5 + 4097i, 4097 + 4095i, T(complex(math.Inf(1), 1)), T(complex(0, math.NaN()))}
	checkModels(t, values, map[op.Op]func(a, b T) T{
		op.Sum:  func(a, b T) T { return a + b },
		op.Prod: func(a, b T) T { return a * b },
	})
}

func TestComplex(t *testing.T) {
	checkComplex[complex64](t)
	checkComplex[complex128](t)
}

func TestComplexProductIsNotFused(t *testing.T) {
	// v*v is inexact, so a fused v*v - v*v leaves its rounding error behind.
	const v = 1 + 0x1p-30
	z := []complex128{complex(v, v), complex(v, v), complex(v, v), complex(v, v), complex(v, v)}
	for _, got := range combine(t, op.Prod, z, z) {
		require.Equal(t, complex(0, 2+0x1p-28), got)
	}
}

func checkBools[T ~bool](t *testing.T) {
	checkModels(t, []T{false, true}, map[op.Op]func(a, b T) T{
		op.LogicalAnd: func(a, b T) T { return a && b },
		op.LogicalOr:  func(a, b T) T { return a || b },
		op.LogicalXor: func(a, b T) T { return a != b },
	})
}

func TestBools(t *testing.T) {
	checkBools[bool](t)
	checkBools[flag](t)
}

// checkLocs holds MinLoc and MaxLoc to their definition: Min's or Max's value, at its lowest index.
func checkLocs[T integer | float](t *testing.T, values []T) {
	var a, b []op.Loc[T]
	for _, x := range values {
		for _, y := range values {
			a = append(a, op.Loc[T]{x, -1}, op.Loc[T]{x, 1 << 40})
			b = append(b, op.Loc[T]{y, 7}, op.Loc[T]{y, 7})
		}
	}
	for o, pick := range map[op.Op]func(a, b T) T{
		op.MinLoc: func(a, b T) T { return min(a, b) },
		op.MaxLoc: func(a, b T) T { return max(a, b) },
	} {
		for i, got := range combine(t, o, a, b) {
			want := op.Loc[T]{pick(a[i].Value, b[i].Value), math.MaxInt}
			for _, l := range []op.Loc[T]{a[i], b[i]} {
				if fmt.Sprint(l.Value) == fmt.Sprint(want.Value) {
					want.Index = min(want.Index, l.Index)
				}
			}
			if fmt.Sprint(want) != fmt.Sprint(got) {
				t.Fatalf("%v(%#v, %#v) = %v, want %v", o, a[i], b[i], got, want)
			}
		}
	}
}

func TestEveryNaNHasAllBitsSet(t *testing.T) {
	signalling, quiet, inf := math.Float64frombits(0x7ff0000000000001), math.NaN(), math.Inf(1)
	for _, tc := range []struct {
		op   op.Op
		a, b float64
	}{
		{op.Sum, inf, -inf}, {op.Prod, inf, 0}, {op.Sum, quiet, signalling}, {op.Prod, 1, quiet},
		{op.Min, signalling, 1}, {op.Max, 1, quiet},
	} {
		wide := combine(t, tc.op, []float64{tc.a}, []float64{tc.b})
		require.Equal(t, uint64(math.MaxUint64), math.Float64bits(wide[0]), tc)
		narrow := combine(t, tc.op, []float32{float32(tc.a)}, []float32{float32(tc.b)})
		require.Equal(t, uint32(math.MaxUint32), math.Float32bits(narrow[0]), tc)
	}
	loc := combine(t, op.MinLoc, []op.Loc[float64]{{quiet, 3}}, []op.Loc[float64]{{signalling, 3}})
	require.Equal(t, uint64(math.MaxUint64), math.Float64bits(loc[0].Value))
}
