package files

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/text/npy"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// slab returns a rank's box, when one dimension is shared out.
func slab(c *mpi.Comm, shape []int, d int) mpiio.Box {
	box := mpiio.Box{Shape: shape, Start: make([]int, len(shape)), Count: slices.Clone(shape)}
	box.Start[d] = shape[d] * c.Rank() / c.Size()
	box.Count[d] = shape[d]*(c.Rank()+1)/c.Size() - box.Start[d]
	return box
}

// numbered returns a box of an array whose numbers are a function of their place in row-major order.
func numbered[T any](box mpiio.Box, number func(int) T) []T {
	places := []int{0}
	for d, length := range box.Shape {
		var next []int
		for _, place := range places {
			for i := range box.Count[d] {
				next = append(next, place*length+box.Start[d]+i)
			}
		}
		places = next
	}
	numbers := make([]T, len(places))
	for i, place := range places {
		numbers[i] = number(place)
	}
	return numbers
}

func as[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](i int) T {
	return T(i)
}

// requireArray loads each slab into every other element of a slice.
func requireArray[T any](t *testing.T, c *mpi.Comm, name string, shape []int, number func(int) T) {
	found, err := mpiio.ArrayShape(c, name)
	require.NoError(t, err)
	require.Equal(t, shape, found)
	for d := range shape {
		box := slab(c, shape, d)
		want := numbered(box, number)
		spread, got := make([]T, 2*len(want)), make([]T, len(want))
		dst := datatype.View(spread, 0, 1, datatype.Vector(len(want), 1, 2, datatype.Of[T]()))
		require.NoError(t, mpiio.LoadArray(c, name, dst, box))
		datatype.Copy(mpi.Slice(got), dst)
		require.Equal(t, want, got, name)
	}
}

func TestArrayRestartsOnOtherRanks(t *testing.T) {
	for _, shape := range [][]int{{5}, {7, 2}, {4, 9, 5}, {3, 0}} {
		name := fileOf(t, nil)
		mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
			box := slab(world, shape, len(shape)-1)
			require.NoError(t, mpiio.SaveArray(world, name, mpi.Slice(numbered(box, as[float64])), box))
		}, aggregation(2, 100)...)
		mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) { requireArray(t, world, name, shape, as[float64]) })
	}
}

func TestArrayOfOneNumber(t *testing.T) {
	name := fileOf(t, nil)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		step := 0
		requireError(t, mpiio.SaveArray(world, name, mpi.Ptr(&step), mpiio.Box{}), mpi.ErrArg, "overlap")
		require.NoError(t, mpiio.SaveArray(world, name, []mpi.Buffer{{}, mpi.Ptr(new(42))}[world.Rank()], mpiio.Box{}))
		require.NoError(t, mpiio.LoadArray(world, name, mpi.Ptr(&step), mpiio.Box{}))
		require.Equal(t, 42, step)
	})
}

func npyOf(dictionary, data string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(dictionary))), dictionary+data...)
}

// The header is as Python 2 wrote it, and the buffers are so short that they cut numbers in two.
func TestArrayInFortranOrderAndBigEndian(t *testing.T) {
	name := fileOf(t, npyOf("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }\n", "\x00\x00\x00\x03\x00\x01\x00\x04\x00\x02\x00\x05"))
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) { requireArray(t, world, name, []int{2, 3}, as[int16]) }, aggregation(0, 3)...)
}

func TestArraysThatAreRefused(t *testing.T) {
	old := npyOf("{'descr': '|u1', 'fortran_order': False, 'shape': (4,)}", "abcd")
	name := fileOf(t, old)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		line := func(length, start, count int) mpiio.Box {
			return mpiio.Box{Shape: []int{length}, Start: []int{start}, Count: []int{count}}
		}
		two := mpi.Slice(make([]byte, 2))
		type record struct {
			X float64
			N int32
		}
		for _, bad := range []struct {
			buffer     mpi.Buffer
			box        mpiio.Box
			class      error
			save, load string
		}{
			{two, line(4, 1, 2), mpi.ErrArg, "ranks 0 and 1 overlap", ""},
			{two.Sub(0, 1), line(4, 2, 1), mpi.ErrArg, "leave a gap: they hold 3 of the 4", ""},
			{two, line(4, 3, 2), mpi.ErrArg, "do not lie within", "do not lie within"},
			{two, mpiio.Box{Shape: []int{4}}, mpi.ErrArg, "one of each", "one of each"},
			{two, line(1<<62, 2, 2), mpi.ErrArg, "beyond 2^60", "beyond 2^60"},
			{two, line(4, 2, 1), mpi.ErrBuffer, "the buffer has 2 numbers", "the buffer has 2 numbers"},
			{mpi.Slice(make([]record, 2)), line(4, 2, 2), mpi.ErrBuffer, "one type", "one type"},
			{mpi.Slice(make([]mpi.BFloat16, 2)), line(4, 2, 2), mpi.ErrBuffer, "no BFloat16", "no BFloat16"},
			{two, line(5, 2, 2), mpi.ErrMismatch, "shape [4], but rank 1 saves an array of the shape [5]", ""},
			{two, line(5, 2, 2), mpi.ErrArg, "", "has the shape [4], but the box is of [5]"},
			{mpi.Slice(make([]int8, 2)), line(4, 2, 2), mpi.ErrMismatch, "rank 0 saves uint8, but rank 1 saves int8", ""},
			{mpi.Slice(make([]int8, 2)), line(4, 2, 2), mpi.ErrBuffer, "", "holds uint8, but the buffer holds int8"},
		} {
			if world.Rank() == 0 {
				bad.buffer, bad.box = two, line(4, 0, 2)
			}
			if bad.save != "" {
				requireError(t, mpiio.SaveArray(world, name, bad.buffer, bad.box), bad.class, bad.save)
			}
			if bad.load != "" {
				requireError(t, mpiio.LoadArray(world, name, bad.buffer, bad.box), bad.class, bad.load)
			}
		}
		requireAlone(t, name, string(old))
	})
}

func withShape(shape string) string {
	return string(npyOf("{'descr': '<f8', 'fortran_order': False, 'shape': "+shape+", }\n", "12345678"))
}

// damaged has what the error says of each file.
var damaged = map[string]string{
	"":                                    "is empty",
	"1,2,3\n":                             "not a .npy file",
	"PK\x03\x04":                          "zip archive",
	"\x93NUM":                             "cut short within its header",
	withShape("(1,)")[:40]:                "cut short within its header",
	"\x93NUMPY\x04\x00\x00\x00\x00\x00":   "version 4.0",
	"\x93NUMPY\x02\x00\xff\xff\xff\xff":   "claims 4294967307 bytes",
	withShape("(2,)"):                     "takes 16 bytes, but 8 follow",
	withShape("(1099511627776,)"):         "is cut short",
	withShape("(4294967296, 4294967296)"): "no file can hold",
	withShape("(99999999999999999999,)"):  "damaged header",
	withShape("(-1,)"):                    "damaged header",
	withShape("(1)"):                      "damaged header",
	withShape("(1,), 'more': True"):       "damaged header",
	withShape("(" + strings.Repeat("1,", 65) + ")"):                                       "damaged header",
	strings.Replace(withShape("(1,)"), "'<f8'", "'|O' ", 1):                               "dtype '|O'",
	strings.Replace(withShape("(1,)"), "False", "maybe", 1):                               "damaged header",
	string(npyOf("{'descr': [('x', '<f8')], 'fortran_order': False, 'shape': (0,)}", "")): "save each field",
}

func TestDamagedArrays(t *testing.T) {
	name := fileOf(t, nil)
	for content, why := range damaged {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			requireError(t, errorOf(mpiio.ArrayShape(world, name)), mpi.ErrArg, name, why)
			requireError(t, mpiio.LoadArray(world, name, mpi.Buffer{}, mpiio.Box{}), mpi.ErrArg, name, why)
		})
	}
}

// A header that is accepted describes data within the file, and means the same once it has been written again.
func FuzzHeader(f *testing.F) {
	for content := range damaged {
		f.Add([]byte(content), uint16(0))
	}
	f.Add([]byte(withShape("(3, 4L)")), uint16(100))
	f.Fuzz(func(t *testing.T, head []byte, more uint16) {
		size := len(head) + int(more)
		h, offset, err := npy.Parse(head[:min(len(head), npy.MaxHeader)], int64(size))
		if err != nil {
			return
		}
		data := float64(h.Size)
		for _, length := range h.Shape {
			data = min(data*float64(length), 1e100)
		}
		require.True(t, offset <= len(head) && data >= 0 && data <= float64(size-offset))
		header := h.Format()
		again, offset, err := npy.Parse(header, int64(len(header)+int(data)))
		require.NoError(t, err)
		require.Equal(t, []any{h, len(header), 0}, []any{again, offset, offset % 64})
	})
}
