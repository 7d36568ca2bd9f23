package datatype_test

import (
	"bytes"
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	. "github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mem"
)

func indices(n int) []int32 {
	a := make([]int32, n)
	for i := range a {
		a[i] = int32(i)
	}
	return a
}

func values(t *testing.T, b Buffer) []int32 {
	t.Helper()
	require.NoError(t, b.Err())
	got := make([]int32, b.Size()/4)
	require.Equal(t, b.Size(), Copy(Slice(got), b))
	return got
}

func TestViews(t *testing.T) {
	a := indices(30)
	box := Subarray([]int{5, 6}, []int{2, 3}, []int{2, 1}, RowMajor, i32)
	require.Equal(t, []int32{8, 6, 4, 2, 0}, values(t, View(a, 8, 1, Vector(5, 1, -2, i32))))
	require.Equal(t, []int32{13, 14, 15, 19, 20, 21}, values(t, View(a, 0, 1, box)))
	require.Equal(t, []int32{0, 1, 2, 1, 2, 3, 2, 3, 4}, values(t, View(a, 0, 3, Resized(0, 4, Contiguous(3, i32)))))
	require.Equal(t, []int32{2}, values(t, View(a, -1000, 1, Indexed([]int{1}, []int{1002}, i32))))
	require.Equal(t, []int32{29}, values(t, View(a, 1<<40, 1, Indexed([]int{1}, []int{29 - 1<<40}, i32))))
}

func TestNegativeExtentTouchesBelowTheOrigin(t *testing.T) {
	backwards := Resized(0, -8, i32)
	require.Equal(t, []int32{4, 2, 0}, values(t, View(indices(5), 4, 3, backwards)))
	requireInvalid(t, View(indices(5), 0, 3, backwards).Err(), "touch bytes [-16, 4) of a slice of 20 bytes")
}

func TestInvalidBuffersTouchNothing(t *testing.T) {
	a := indices(8)
	for _, tc := range []struct {
		b    Buffer
		want string
	}{
		{Ptr[int](nil), "the pointer is nil"},
		{View(a, 0, -1, i32), "count -1 is negative"},
		{View(a[:4], 0, 5, i32), "touch bytes [0, 20) of a slice of 16 bytes"},
		{View([]int32(nil), 0, 1, i8), "a slice of 0 bytes"},
		{View(make([]struct{}, 100), 0, 1, i8), "a slice of 0 bytes"},
		{View(a, 1<<62, 1, i32), "overflows"},
		{View(a, math.MinInt, 1, i32), "overflows"},
		{View(a, 0, 1<<62+1, i32), "overflows"},
		{View(a, 0, 1<<62, Resized(0, 0, i32)), "overflows"},
		{View(a, 0, 1<<32+1, Resized(0, 1<<32, i32)), "overflows"},
		{Slice(a).Sub(7, 2), "2 elements from 7 do not lie within 8"},
		{Slice(a).Sub(-1, 1), "do not lie within"},
		{Slice(a).Sub(1, -1), "do not lie within"},
		{Slice(a).Sub(math.MaxInt, math.MaxInt), "do not lie within"},
		{Buffer{}.Sub(0, 1), "do not lie within 0"},
		{Slice(a).Split(4, 5, 0)[0], "part 1, 5 elements from 4, does not lie within 8"},
		{Slice(a).Split(4, -1, 1)[2], "part 1, -1 elements"},
	} {
		b, err := tc.b, tc.b.Err()
		requireInvalid(t, err, tc.want)
		require.Same(t, err, b.Type().Err())
		require.Same(t, err, b.Sub(0, 0).Err())
		require.Same(t, err, b.Split(1)[0].Err())

		_, contiguous := b.Bytes()
		require.False(t, contiguous || Same(b, b) || Overlap(b, Slice(a)))
		part := []byte{9}
		require.Zero(t, b.Size()+b.Count()+b.PackAt(part, 0)+b.UnpackAt(part, 0)+Copy(b, Slice(a))+Copy(Slice(a), b)+Copy(b, b))
		packed, packErr := Pack(part, b)
		require.Same(t, err, packErr)
		require.Equal(t, []byte{9}, packed)
		_, unpackErr := Unpack(b, part)
		require.Same(t, err, unpackErr)
	}
	require.Equal(t, indices(8), a)
}

func TestEmptyBuffers(t *testing.T) {
	for _, b := range []Buffer{
		{}, Buffer{}.Sub(0, 0), Slice([]int(nil)), Slice([]particle{}), Slice(make([]struct{}, 3)), Slice(indices(2)).Sub(2, 0),
		View([]byte(nil), 77, 0, Vector(2, 1, 2, f64)), View([]byte(nil), 0, 1, Contiguous(0, i32)),
	} {
		require.NoError(t, b.Err())
		require.NoError(t, b.Type().Err())
		data, ok := b.Bytes()
		require.True(t, ok)
		require.Empty(t, data)
		require.Empty(t, pack(t, b))
		require.Equal(t, Buffer{}.Signature(), b.Signature())
		require.False(t, Overlap(b, b))
	}
}

func TestContiguousLayoutsExposeTheirBytes(t *testing.T) {
	a := indices(40)
	for _, tc := range []struct {
		count int
		typ   *Type
		first int // It is an index in a, or -1 if the layout has gaps or is out of order.
	}{
		{3, Vector(3, 2, 2, i32), 0},
		{3, Indexed([]int{2, 0, 1}, []int{5, 0, 7}, i32), 5},
		{2, Struct(Field{4, 1, i32}, Field{8, 1, Of[float32]()}), 1},
		{1, Subarray([]int{5, 6}, []int{2, 6}, []int{1, 0}, RowMajor, i32), 6},
		{1, Resized(0, -8, i32), 0},
		{2, Resized(0, 8, i32), -1},
		{1, Indexed([]int{1, 1}, []int{1, 0}, i32), -1},
	} {
		b := View(a, 0, tc.count, tc.typ)
		data, ok := b.Bytes()
		require.Equal(t, tc.first >= 0, ok, "%v", tc.typ)
		if ok {
			require.Same(t, (*byte)(unsafe.Pointer(&a[tc.first])), &data[0], "%v", tc.typ)
			require.Equal(t, b.Size(), cap(data))
			require.True(t, Same(b, Slice(data)))
		}
	}
}

func TestSameTellsLayoutsApart(t *testing.T) {
	a := indices(20)
	pair := Vector(2, 1, 2, i32)
	require.False(t, Same(View(a, 0, 1, pair), View(a, 0, 1, Vector(2, 1, 3, i32))))
	require.False(t, Same(View(a, 0, 2, pair), View(a, 0, 2, Resized(0, 4, pair))))
	require.False(t, Same(View(a, 0, 2, Resized(0, 16, f64)), View(a, 0, 4, Resized(0, 16, i32))))
	require.False(t, Same(View(a, 0, 1, pair), Slice(a[:2])))
}

func TestPaddingIsNeitherSentNorWritten(t *testing.T) {
	src := []particle{{true, [2]float64{1, 2}, -3}, {false, [2]float64{4, 5}, 6}}
	dst := make([]particle, 3)
	raw, _ := View(dst, 0, 3*int(unsafe.Sizeof(dst[0])), i8).Bytes()
	raw[1], raw[63] = 0xaa, 0xbb
	require.Equal(t, 2*19, Copy(Slice(dst), Slice(src)))
	require.Equal(t, append(src, particle{}), dst)
	require.Equal(t, []byte{0xaa, 0xbb}, []byte{raw[1], raw[63]})

	var one particle
	require.Equal(t, 19, Copy(Ptr(&one), Slice(src).Sub(1, 1)))
	require.Equal(t, src[1], one)
	requireInvalid(t, View(dst[:2], 2, 1, i8).Err(), "[64, 65) of a slice of 64 bytes")
}

func TestSplit(t *testing.T) {
	parts := View(indices(12), 11, 6, Resized(0, -8, i32)).Split(2, 0, 3)
	require.Len(t, parts, 3)
	for i, want := range [][]int32{{11, 9}, {}, {7, 5, 3}} {
		require.Equal(t, want, values(t, parts[i]))
	}
}

func TestPackAppendsAndUnpackFills(t *testing.T) {
	packed, err := Pack([]byte{1}, Slice([]byte{2, 3}))
	require.NoError(t, err)
	require.Equal(t, []byte{1, 2, 3}, packed)

	dst := make([]byte, 4)
	_, err = Unpack(Slice(dst), packed)
	requireInvalid(t, err, "3 bytes cannot fill a buffer of 4")
	n, err := Unpack(Slice(dst[1:3]), packed)
	require.NoError(t, err)
	require.Equal(t, 2, n)
	for _, offset := range []int{-1, 4, math.MaxInt, math.MinInt} {
		require.Zero(t, Slice(dst).UnpackAt(packed, offset))
	}
	require.Equal(t, []byte{0, 1, 2, 0}, dst)
}

func TestLongRuns(t *testing.T) {
	const run = 600<<10 + 1
	memory := noise(2*run+7, 1)
	b := View(memory, 0, 1, Vector(2, run, run+7, i8))
	want := append(bytes.Clone(memory[:run]), memory[run+7:]...)
	require.True(t, bytes.Equal(want, pack(t, b)))

	other := make([]byte, len(memory))
	require.Equal(t, 2*run, Copy(View(other, 0, 1, b.Type()), b))
	clear(memory[run : run+7])
	require.True(t, bytes.Equal(memory, other))
}

func TestBeyondFourGiB(t *testing.T) {
	const size, period = 1<<32 + 4096, 251
	pattern := make([]byte, period)
	for i := range pattern {
		pattern[i] = byte(i)
	}
	stream := View(pattern, 0, size/period+1, Resized(0, 0, Contiguous(period, i8)))
	var tail [2]byte
	require.Equal(t, 2, stream.PackAt(tail[:], size-2))
	require.Equal(t, [2]byte{(size - 2) % period, (size - 1) % period}, tail)

	if testenv.Long() {
		all := make([]byte, size)
		require.Equal(t, size, Copy(Slice(all), stream))
		require.True(t, bytes.HasPrefix(all, pattern) && bytes.Equal(all[period:], all[:size-period]))
	}
}

func TestOffsetsBeyondTwoGiB(t *testing.T) {
	region, err := mem.Map(mem.Params{Length: 5 << 30, Flags: mem.Allocate | mem.NonBlock})
	require.NoError(t, err)
	defer func() { require.NoError(t, region.Unmap()) }()
	var lengths, displs []int
	var want []byte
	for i := range 40 {
		lengths, displs, want = append(lengths, 1), append(displs, i%2<<32+i*i), append(want, byte(i+1))
		region.Bytes()[displs[i]] = want[i]
	}
	require.Equal(t, want, pack(t, View(region.Bytes(), 0, 1, Hindexed(lengths, displs, i8))))
}

func TestNoAllocation(t *testing.T) {
	numbers, particles := make([]float64, 4096), make([]particle, 100)
	lengths, displs := []int{1, 3, 2, 9}, []int{40, 0, 9, 20}
	nested := Vector(3, 2, 3, Indexed(lengths, displs, f64))
	var part [300]byte
	sum := 0
	require.Zero(t, testing.AllocsPerRun(10, func() {
		buffers := [...]Buffer{Slice(numbers).Sub(1, 100), Ptr(&numbers[0]), Slice(particles), View(numbers, 200, 3, nested)}
		for _, b := range buffers {
			onStack := part
			sum += b.PackAt(onStack[:], 5) + b.UnpackAt(onStack[:], 5) + int(b.Signature()&1)
			if b.Type().Holds(f64) && Overlap(b, b) && Same(b, b) {
				sum++
			}
		}
		sum += Copy(buffers[2], buffers[3]) + Copy(buffers[0], buffers[3])
	}))
	require.Positive(t, sum)
	require.EqualValues(t, 4*8, unsafe.Sizeof(Buffer{}), "a larger Buffer would not travel in registers")
}
