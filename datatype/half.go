package datatype

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// A Float16 is a float in IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction. Its operator ==
// compares the bits.
type Float16 struct{ bits float16Bits }

// A BFloat16 is the upper half of a float32: a sign, 8 bits of exponent and 7 of fraction. Its operator ==
// compares the bits.
type BFloat16 struct{ bits bfloat16Bits }

// Of knows the half floats by their fields' types, which a type that is declared from one keeps.
type (
	float16Bits  uint16
	bfloat16Bits uint16
)

// The half floats are basic kinds that package reflect lacks, so they are numbered after its own.
const (
	kindFloat16 = reflect.UnsafePointer + 1 + iota
	kindBFloat16
)

// newHalf returns a basic Type that only its signature tells from a struct.
func newHalf(kind reflect.Kind, name string) *Type {
	t := newBasic[uint16]()
	t.kind, t.signature, t.recipe.args[0], t.name = reflect.Struct, signatureOf(kind), int(kind), name
	return t
}

// ToFloat16 rounds to the nearest Float16, and a tie to the even one. From 65520 on that is an infinity.
func ToFloat16(f float32) Float16 {
	bits := math.Float32bits(f)
	sign, magnitude := bits>>16&0x8000, bits&^(1<<31)
	switch {
	case magnitude > 0x7f800000: // A NaN keeps the top of its payload, which must not be 0.
		magnitude = max(magnitude>>13&0x3ff, 1) | 0x7c00
	case magnitude < 0x38800000: // The result is subnormal. Its unit is that of 0.5, so the addition does the rounding.
		magnitude = math.Float32bits(math.Float32frombits(magnitude)+0.5) - math.Float32bits(0.5)
	default:
		magnitude = min(shiftToEven(magnitude-(127-15)<<23, 13), 0x7c00)
	}
	return Float16{float16Bits(sign | magnitude)}
}

// ToBFloat16 rounds to the nearest BFloat16, and a tie to the even one.
func ToBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if bits&^(1<<31) > 0x7f800000 { // A NaN keeps the top of its payload, which must not be 0.
		return BFloat16{bfloat16Bits(bits>>16&0xff80 | max(bits>>16&0x7f, 1))}
	}
	return BFloat16{bfloat16Bits(shiftToEven(bits, 16))}
}

// shiftToEven rounds away the low n bits. A carry out of a fraction goes to the exponent, as it should.
func shiftToEven(bits, n uint32) uint32 { return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n }

// Float32 returns h exactly.
func (h Float16) Float32() float32 {
	sign, magnitude := uint32(h.bits&0x8000)<<16, uint32(h.bits&0x7fff)
	switch {
	case magnitude >= 0x7c00:
		magnitude = magnitude<<13 | 0x7f800000
	case magnitude < 0x400:
		magnitude = math.Float32bits(float32(magnitude) * 0x1p-24)
	default:
		magnitude = magnitude<<13 + (127-15)<<23
	}
	return math.Float32frombits(sign | magnitude)
}

// Float32 returns h exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h.bits) << 16) }

// String formats h as a float32.
func (h Float16) String() string { return fmt.Sprint(h.Float32()) }

// String formats h as a float32.
func (h BFloat16) String() string { return fmt.Sprint(h.Float32()) }

// MarshalBinary returns h's two bytes, the low one first.
func (h Float16) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, h.bits)
}

// MarshalBinary returns h's two bytes, the low one first.
func (h BFloat16) MarshalBinary() ([]byte, error) {
	return binary.Append(nil, binary.LittleEndian, h.bits)
}

// UnmarshalBinary undoes MarshalBinary.
func (h *Float16) UnmarshalBinary(data []byte) error { return parseHalf(&h.bits, data) }

// UnmarshalBinary undoes MarshalBinary.
func (h *BFloat16) UnmarshalBinary(data []byte) error { return parseHalf(&h.bits, data) }

func parseHalf[T ~uint16](bits *T, data []byte) error {
	if len(data) != 2 {
		return invalidf("a half float has 2 bytes, not %d", len(data))
	}
	*bits = T(binary.LittleEndian.Uint16(data))
	return nil
}
