package datatype_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	. "github.com/starling-mpi/starling/datatype"
)

var (
	i8  = Of[int8]()
	i32 = Of[int32]()
	f64 = Of[float64]()
)

func requireInvalid(t *testing.T, err error, want string) {
	t.Helper()
	require.ErrorIs(t, err, ErrInvalid, want)
	require.ErrorContains(t, err, want)
}

func TestBounds(t *testing.T) {
	marked := Resized(-4, 12, i32)
	padded := Struct(Field{0, 1, f64}, Field{8, 1, i8})
	for _, tc := range []struct {
		name string
		typ  *Type
		want measures
	}{
		{"negative stride", Vector(5, 1, -2, i32), measures{20, -32, 36, -32, 36}},
		{"empty blocks set no bound", Indexed([]int{0, 2, 0}, []int{-5, 3, 40}, i32), measures{8, 12, 8, 12, 8}},
		{"only empty blocks", Indexed([]int{0, 0, 0}, []int{-5, 3, 40}, i32), measures{}},
		{"subarray", Subarray([]int{5, 6}, []int{2, 3}, []int{2, 1}, RowMajor, i32), measures{24, 0, 120, 52, 36}},
		{"empty subarray", Subarray([]int{5, 6}, []int{2, 0}, []int{2, 6}, RowMajor, i32), measures{0, 0, 120, 0, 0}},
		{"struct padding", padded, measures{9, 0, 16, 0, 9}},
		{"padding is no marker", Struct(Field{0, 1, i8}, Field{1, 1, padded}), measures{10, 0, 16, 0, 10}},
		{"hvector padding", Hvector(2, 1, 12, f64), measures{16, 0, 24, 0, 20}},
		{"markers are sticky", Struct(Field{0, 1, marked}, Field{100, 1, f64}), measures{12, -4, 12, 0, 108}},
		{"markers of an empty type", Contiguous(3, Resized(2, 5, Struct())), measures{0, 2, 15, 0, 0}},
		{"no copies, no markers", Contiguous(0, marked), measures{}},
		{"negative extent", Contiguous(3, Resized(0, -8, i32)), measures{12, -16, 8, -16, 20}},
		{"unused stride", Vector(1, 2, math.MaxInt, i32), measures{8, 0, 8, 0, 8}},
		{"many of nothing", Vector(math.MaxInt, math.MaxInt, math.MinInt, Struct()), measures{}},
		{"the largest", Contiguous(1<<57, f64), measures{1 << 60, 0, 1 << 60, 0, 1 << 60}},
		{"the zero Type", Contiguous(2, new(Type)), measures{}},
	} {
		require.NoError(t, tc.typ.Err(), tc.name)
		require.Equal(t, tc.want, measure(tc.typ), tc.name)
	}
}

func TestBadArguments(t *testing.T) {
	one := []int{1}
	for _, tc := range []struct {
		typ  *Type
		want string
	}{
		{nil, "the Type is nil"},
		{Contiguous(1, nil), "the Type is nil"},
		{Struct(Field{}), "the Type is nil"},
		{Contiguous(-1, i32), "Contiguous: count -1 is negative"},
		{Vector(-2, 1, 1, i32), "Vector: count -2 is negative"},
		{Hvector(0, -3, 1, i32), "Hvector: block length -3 is negative"},
		{Indexed(one, nil, i32), "Indexed: 1 block lengths for 0 displacements"},
		{Hindexed([]int{1, -1}, []int{0, 0}, i32), "Hindexed: block 1 has the negative length -1"},
		{Struct(Field{0, -1, i32}), "Struct: block 0 has the negative length -1"},
		{Subarray(one, one, nil, RowMajor, i32), "1 sizes, 1 subsizes and 0 starts"},
		{Subarray(nil, nil, nil, RowMajor, i32), "no dimensions"},
		{Subarray(one, one, []int{0}, 2, i32), "order 2"},
		{Subarray(one, one, one, RowMajor, i32), "in dimension 0, 1 elements from 1 do not lie within 1"},
		{Subarray(one, one, []int{math.MaxInt}, RowMajor, i32), "do not lie within"},
		{Subarray([]int{math.MinInt}, one, []int{0}, RowMajor, i32), "do not lie within"},
		{Contiguous(1<<57+1, f64), "Contiguous(144115188075855873, float64) overflows"},
		{Contiguous(1<<61, f64), "overflows"},
		{Vector(1<<32, 1<<32, 0, i8), "overflows"},
		{Vector(2, 1, 1<<62, i32), "overflows"},
		{Hvector(2, 1, math.MinInt, i32), "overflows"},
		{Indexed(one, []int{1 << 61}, f64), "overflows"},
		{Hindexed([]int{1, 1}, []int{-1 << 60, 1 << 59}, i8), "overflows"},
		{Struct(Field{math.MaxInt, 1, i8}), "overflows"},
		{Struct(Field{0, 1 << 60, i8}, Field{0, 1, i8}), "overflows"},
		{Subarray([]int{1 << 32, 1 << 32}, []int{1, 1}, []int{0, 0}, ColumnMajor, i8), "overflows"},
		{Resized(math.MaxInt, 1, i8), "overflows"},
		{Resized(math.MinInt, math.MinInt, i8), "overflows"},
		{Contiguous(1<<40, Resized(0, 1<<40, Struct())), "overflows"},
	} {
		err := tc.typ.Err()
		requireInvalid(t, err, tc.want)
		require.Contains(t, tc.typ.String(), tc.want)
		require.Zero(t, measure(tc.typ))
		require.Zero(t, tc.typ.Kind())
		require.False(t, tc.typ.Holds(tc.typ))

		require.Same(t, err, Resized(0, 1, Contiguous(0, tc.typ)).Err())
		require.Same(t, err, View([]byte{}, 0, 0, tc.typ).Err())
		_, marshalErr := tc.typ.MarshalBinary()
		require.Same(t, err, marshalErr)
	}
}

func TestArgumentsAreCopied(t *testing.T) {
	lengths, displs := []int{1, 2}, []int{4, 0}
	typ := Indexed(lengths, displs, i32)
	clear(lengths)
	clear(displs)
	require.Equal(t, "Indexed([1 2], [4 0], int32)", typ.String())
}

func TestNestingLimit(t *testing.T) {
	typ, want := i8, []byte{0}
	for depth := 1; depth <= 1000; depth++ {
		typ, want = Struct(Field{0, 1, typ}, Field{3*depth + depth%2, 1, i8}), append(want, byte(3*depth+depth%2))
	}
	memory := make([]byte, 3001)
	for i := range memory {
		memory[i] = byte(i)
	}
	require.Equal(t, want, pack(t, View(memory, 0, 1, typ)))
	requireInvalid(t, Contiguous(1, typ).Err(), "nest more than 1000 deep")
}

// doubled returns a type of 2^levels bytes that no loop describes.
func doubled(levels int) *Type {
	typ := i8
	for range levels {
		typ = Struct(Field{0, 1, typ}, Field{1, 1, Hindexed([]int{1}, []int{1}, typ)}, Field{0, 0, typ})
	}
	return typ
}

func TestHugeTypesCostLittle(t *testing.T) {
	memory := noise(200, 1)
	for _, tc := range []struct {
		typ  *Type
		last int // It is the offset of the last packed byte.
	}{
		{doubled(55), 110},
		{Vector(1<<50, 3, 0, i32), 11},
	} {
		b := View(memory, 0, 1, tc.typ)
		var part [4]byte
		require.Equal(t, 1, b.PackAt(part[:], b.Size()-1))
		require.Equal(t, memory[tc.last], part[0])
		require.Less(t, len(tc.typ.String()), 1000)
		require.Less(t, len(marshal(t, tc.typ)), 2000)
		_, err := Pack(nil, b)
		requireInvalid(t, err, "more than the limit")
	}
}

func TestString(t *testing.T) {
	ten := make([]int, 10)
	for want, typ := range map[string]*Type{
		"Resized(0, -4, Contiguous(2, Hvector(1, 2, 3, int8)))": Resized(0, -4, Contiguous(2, Hvector(1, 2, 3, i8))),
		"Subarray([5], [2], [1], ColumnMajor, int32)":           Subarray([]int{5}, []int{2}, []int{1}, ColumnMajor, i32),
		"Struct({8, 2, float64}, {0, 1, [2]uint})":              Struct(Field{8, 2, f64}, Field{0, 1, Of[[2]uint]()}),
		"datatype_test.particle":                                Of[particle](),
		"Struct()":                                              Buffer{}.Type(),

		"Hindexed([0 0 0 0 0 0 0 0 ...], [0 0 0 0 0 0 0 0 ...], int8)": Hindexed(ten, ten, i8),
	} {
		require.Equal(t, want, typ.String())
	}
}

type particle struct {
	Alive    bool
	Position [2]float64
	charge   int16
}

func requireOf[T any](t *testing.T, size int, kind reflect.Kind) {
	t.Helper()
	typ := Of[T]()
	require.NoError(t, typ.Err())
	lb, extent := typ.Extent()
	require.Equal(t, []int{size, 0, int(unsafe.Sizeof(*new(T)))}, []int{typ.Size(), lb, extent}, "%v", typ)
	require.Equal(t, kind, typ.Kind(), "%v", typ)
	require.Same(t, typ, Slice([]T{}).Type())
	require.Same(t, typ, Ptr(new(T)).Type())
	require.True(t, Of[[3]T]().Holds(typ), "%v", typ)
}

func TestOf(t *testing.T) {
	requireOf[bool](t, 1, reflect.Bool)
	requireOf[int](t, 8, reflect.Int64)
	requireOf[int8](t, 1, reflect.Int8)
	requireOf[int16](t, 2, reflect.Int16)
	requireOf[int32](t, 4, reflect.Int32)
	requireOf[int64](t, 8, reflect.Int64)
	requireOf[uint](t, 8, reflect.Uint64)
	requireOf[uint8](t, 1, reflect.Uint8)
	requireOf[uint16](t, 2, reflect.Uint16)
	requireOf[uint32](t, 4, reflect.Uint32)
	requireOf[uint64](t, 8, reflect.Uint64)
	requireOf[uintptr](t, 8, reflect.Uint64)
	requireOf[float32](t, 4, reflect.Float32)
	requireOf[float64](t, 8, reflect.Float64)
	requireOf[complex64](t, 8, reflect.Complex64)
	requireOf[complex128](t, 16, reflect.Complex128)
	requireOf[time.Duration](t, 8, reflect.Int64)
	requireOf[[2][3]float32](t, 24, reflect.Float32)
	requireOf[particle](t, 19, reflect.Struct)
	requireOf[struct{}](t, 0, reflect.Invalid)
	requireOf[[0]int](t, 0, reflect.Invalid)
	requireOf[struct {
		A complex64
		B int32
	}](t, 12, reflect.Struct)
	requireOf[struct {
		A int32
		B struct{} // Go pads after this
	}](t, 4, reflect.Int32)
	requireOf[struct {
		_ [0]func() // It aligns the struct, and holds no pointer.
		A int8
	}](t, 1, reflect.Int8)
}

func TestPointersAreRefused(t *testing.T) {
	type label struct{ Text string }
	type node struct {
		ID     int
		Labels [2]label
	}
	type list struct{ Next *list }
	requireInvalid(t, Of[node]().Err(), "datatype_test.node.Labels[0].Text has type string")
	for _, err := range []error{
		Of[list]().Err(), Of[[]int]().Err(), Of[map[int]int]().Err(), Of[any]().Err(), Of[chan int]().Err(),
		Of[func()]().Err(), Of[unsafe.Pointer]().Err(), Of[time.Time]().Err(),
		Slice([]string{"a"}).Err(), Slice([]string(nil)).Err(), Ptr(new(*int)).Err(),
		View([]*int{nil}, 0, 1, f64).Err(), View([]*int{}, 0, 0, f64).Err(),
	} {
		requireInvalid(t, err, "holds pointers")
		require.True(t, strings.HasSuffix(err.Error(), "mpigob"), err)
	}
}
