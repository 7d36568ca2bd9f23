package op

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
)

// A halfFormat is the model of a half float: its fraction has so many bits.
type halfFormat int

func (f halfFormat) infinity() uint16 { return 0x7fff &^ (1<<f - 1) }

// finite is the value of a magnitude, by the definition. That of the infinity is the next power of two.
func (f halfFormat) finite(magnitude uint16) float64 {
	exponent, fraction := int(magnitude>>f), int(magnitude&(1<<f-1))
	if exponent > 0 {
		fraction += 1 << f
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-(1<<(14-f)-1)-int(f))
}

func (f halfFormat) value(bits uint16) float64 {
	v := f.finite(bits & 0x7fff)
	if bits&0x7fff > f.infinity() {
		return math.NaN()
	} else if bits&0x7fff == f.infinity() {
		v = math.Inf(1)
	}
	return math.Copysign(v, float64(int16(bits)))
}

// nearest searches the magnitudes, which are in order.
func (f halfFormat) nearest(magnitudes []float64, v float64) uint16 {
	if math.IsNaN(v) {
		return 0xffff
	}
	i, exact := slices.BinarySearch(magnitudes[:f.infinity()], math.Abs(v))
	if !exact {
		if middle := (magnitudes[i-1] + magnitudes[i]) / 2; math.Abs(v) < middle || math.Abs(v) == middle && i%2 == 1 {
			i--
		}
	}
	return uint16(i) | uint16(math.Float64bits(v)>>48)&0x8000
}

func TestHalfFloats(t *testing.T) {
	t.Run("Float16", func(t *testing.T) { checkHalf(t, 10, datatype.ToFloat16) })
	t.Run("BFloat16", func(t *testing.T) { checkHalf(t, 7, datatype.ToBFloat16) })
}

func checkHalf[T interface{ Float32() float32 }](t *testing.T, f halfFormat, round func(float32) T) {
	every, magnitudes := make([]uint16, 1<<16), make([]float64, f.infinity()+1)
	for i := range every {
		every[i] = uint16(i)
	}
	for i := range magnitudes {
		magnitudes[i] = f.finite(uint16(i))
	}
	bitsOf := func(h T) uint16 { return binary.NativeEndian.Uint16(bytesOf(&h)) }

	for i, h := range cast.Slice[T](cast.Bytes(every)) {
		got, want := h.Float32(), f.value(uint16(i))
		if math.Float64bits(canonical(float64(got))) != math.Float64bits(canonical(want)) || bitsOf(round(got)) != uint16(i) {
			t.Fatalf("%#04x is %g, and comes back as %#04x; want %g", i, got, bitsOf(round(got)), want)
		}
		if uint16(i)&0x7fff >= f.infinity() {
			continue
		}
		tie := float32(math.Copysign((magnitudes[i&0x7fff]+magnitudes[i&0x7fff+1])/2, want))
		for _, v := range []float32{tie, math.Nextafter32(tie, 0), math.Nextafter32(tie, 2*tie), tie * 3, tie * 0x1p40, tie * 0x1p-40} {
			if got, want := bitsOf(round(v)), f.nearest(magnitudes, float64(v)); got != want {
				t.Fatalf("%g rounds to %#04x, want %#04x", v, got, want)
			}
		}
	}
	require.True(t, math.IsNaN(float64(round(math.Float32frombits(0x7f800001)).Float32())), "a NaN must not become an infinity")

	// Each value meets itself, its opposite, a value of about its size, the edges and random ones.
	random := rand.New(rand.NewPCG(1, 6))
	partners := []func(uint16) uint16{
		func(a uint16) uint16 { return a ^ uint16(random.IntN(2))<<15 },
		func(a uint16) uint16 { return a ^ uint16(random.Uint32())&(0x8000|8<<f-1) },
		func(uint16) uint16 {
			return []uint16{0, 1, f.infinity() - 1, f.infinity(), 0x7fff}[random.IntN(5)] | uint16(random.IntN(2))<<15
		},
		func(uint16) uint16 { return uint16(random.Uint32()) },
	}
	if testenv.Long() {
		partners = slices.Repeat(partners, 8)
	}
	// A float64 has over twice the precision, so its own rounding changes nothing.
	for o, model := range map[Op]func(a, b float64) float64{
		Sum: func(a, b float64) float64 { return a + b }, Prod: func(a, b float64) float64 { return a * b },
		Min: func(a, b float64) float64 { return min(a, b) }, Max: func(a, b float64) float64 { return max(a, b) },
	} {
		k, err := o.For(datatype.Vector(2, 1, 3, datatype.Of[T]()))
		require.NoError(t, err)
		for _, partner := range partners {
			b, twin := make([]uint16, len(every)), make([]uint16, len(every))
			for i, a := range every {
				b[i] = partner(a)
			}
			got := slices.Clone(b)
			k.loops.scalar(spanOf(cast.Bytes(twin), cast.Bytes(every), cast.Bytes(b)))
			for _, part := range [][2]int{{0, 51}, {51, len(every)}} { // The cut leaves tails, and misaligns the rest.
				dst := cast.Bytes(got[part[0]:part[1]])
				k.Combine(dst, cast.Bytes(every[part[0]:]), dst)
			}
			for i, a := range every {
				if want := f.nearest(magnitudes, model(f.value(a), f.value(b[i]))); got[i] != want || twin[i] != want {
					t.Fatalf("%v of %#04x and %#04x is %#04x, and in Go %#04x; want %#04x", o, a, b[i], got[i], twin[i], want)
				}
			}
		}
	}
}

func TestHalfFloatsAreKindsOfTheirOwn(t *testing.T) {
	type weight datatype.Float16
	data, err := datatype.Of[[3]weight]().MarshalBinary()
	require.NoError(t, err)
	parsed, err := datatype.ParseBinary(data)
	require.NoError(t, err)
	require.True(t, parsed.Holds(datatype.Of[datatype.Float16]()))
	require.False(t, parsed.Holds(datatype.Of[datatype.BFloat16]()) || parsed.Holds(datatype.Of[uint16]()))

	_, err = BitOr.For(parsed)
	require.ErrorIs(t, err, ErrInvalid)
	_, err = Sum.For(datatype.Of[struct {
		A datatype.Float16
		B datatype.BFloat16
	}]())
	require.ErrorIs(t, err, ErrInvalid)
}
