package datatype_test

import (
	"bytes"
	"encoding"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	. "github.com/starling-mpi/starling/datatype"
)

var _ encoding.BinaryMarshaler = (*Type)(nil)

func marshal(t require.TestingT, typ *Type) []byte {
	data, err := typ.MarshalBinary()
	require.NoError(t, err)
	return data
}

func requireRoundTrip(t require.TestingT, typ *Type) *Type {
	parsed, err := ParseBinary(marshal(t, typ))
	require.NoError(t, err)
	require.Equal(t, measure(typ), measure(parsed))
	require.Equal(t, typ.Kind(), parsed.Kind())
	require.True(t, parsed.Holds(typ))
	return parsed
}

func TestBinaryFormKeepsLayoutAndSignature(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSample(t, 1)
		b := View(s.memory, s.origin, s.Count(), requireRoundTrip(t, s.Type()))
		require.Equal(t, s.stream(), pack(t, b))
		require.Equal(t, s.Signature(), b.Signature())
	})
	for _, typ := range []*Type{
		Of[int](), Of[particle](), new(Type), doubled(55), Hvector(0, math.MaxInt, math.MinInt, i8),
	} {
		requireRoundTrip(t, typ)
	}
}

func TestBinaryFormIsStable(t *testing.T) {
	require.Equal(t, []byte{1, 1, 1, 28, 3, 3, 0xd0, 0x0f, 0xcd, 0x0f, 2, 0}, marshal(t, Vector(1000, 1, 2, f64)))
}

func TestDamagedBinaryForms(t *testing.T) {
	const version, basic, contiguous, int8Kind = 1, 1, 2, 6
	tooDeep := []byte{version, basic, 1, int8Kind}
	for i := range 1001 {
		tooDeep = append(tooDeep, contiguous, 1, 2, byte(i)|0x80, byte(i>>7))
	}
	for _, tc := range []struct {
		data []byte
		want string
	}{
		{nil, "version 1"},
		{[]byte{version}, "version 1"},
		{[]byte{2, basic, 1, int8Kind}, "version 1"},
		{[]byte{version, 9, 0}, "damaged"},
		{[]byte{version, basic}, "damaged"},
		{[]byte{version, basic, 1, 0x80}, "damaged"},
		{[]byte{version, basic, 1, 0}, "damaged"},
		{[]byte{version, basic, 1, 1}, "damaged"},
		{[]byte{version, basic, 1, 44}, "damaged"},
		{[]byte{version, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f}, "damaged"},
		{[]byte{version, contiguous, 1, 2, 0}, "damaged"},
		{[]byte{version, basic, 1, int8Kind, contiguous, 0, 0}, "after byte 4 of 7"},
		{[]byte{version, basic, 1, int8Kind, contiguous, 1, 1, 0}, "count -1 is negative"},
		{tooDeep, "nest more than 1000 deep"},
	} {
		typ, err := ParseBinary(tc.data)
		requireInvalid(t, err, tc.want)
		require.Nil(t, typ)
	}
}

// Whatever parses must stay within the bounds that it states, since View trusts them.
func FuzzParseBinary(f *testing.F) {
	for _, c := range peerCases(f)[:60] {
		f.Add(marshal(f, c.Type.Type()), uint8(c.Count), uint64(c.Size/2))
	}
	f.Add(marshal(f, doubled(50)), uint8(1), uint64(1<<49))
	lengths, displs := make([]int, 40), make([]int, 40)
	for i := range lengths {
		lengths[i], displs[i] = 1+i%2, i*i%97
	}
	f.Add(marshal(f, Indexed(lengths, displs, i32)), uint8(2), uint64(3))
	f.Add(marshal(f, Of[particle]()), uint8(40), uint64(0))
	f.Add(marshal(f, Hvector(1<<29, 1, 1<<30, Hvector(2, 1, -1<<58, f64))), uint8(1), uint64(0))
	f.Fuzz(func(t *testing.T, data []byte, count uint8, offset uint64) {
		typ, err := ParseBinary(data)
		if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
			return
		}
		require.NotEmpty(t, requireRoundTrip(t, typ).String())

		all := Contiguous(int(count), typ)
		lb, size := all.TrueExtent()
		if all.Size() == 0 || size > 1<<16 {
			return
		}
		memory := make([]byte, guard+size+guard)
		b := View(memory[guard:guard+size], -lb, int(count), typ)
		require.NoError(t, b.Err())
		at, ones, part := int(offset%uint64(b.Size())), bytes.Repeat([]byte{1}, 2000), make([]byte, 2000)
		n := b.UnpackAt(ones, at)
		require.Equal(t, min(len(ones), b.Size()-at), n)
		require.Equal(t, ones[:n], part[:b.PackAt(part, at)])
		require.Equal(t, make([]byte, 2*guard), append(memory[:guard:guard], memory[guard+size:]...))
	})
}
