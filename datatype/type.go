package datatype

import (
	"errors"
	"fmt"
	"reflect"
)

// ErrInvalid is wrapped by every error of this package.
var ErrInvalid = errors.New("invalid buffer")

var errNilType = invalidf("the Type is nil")

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// A Type is an immutable memory layout. There is no Commit or Free. A constructor given bad
// arguments returns a Type whose Err says why; every use of that Type returns the same error.
//
// Constructors nest at most 1000 deep, and sizes, displacements and extents lie within ±2^60 bytes.
type Type struct {
	err error
	shape
	lb, extent int
	dense      bool // Any number of elements is one run of bytes.
	depth      int  // It counts the constructors nested in the Type.
	recipe     recipe
	name       string // It is the Go type's name, if the Type comes from Of.
}

// empty is the Type of the zero Buffer.
var empty Type

func failed(format string, args ...any) *Type { return &Type{err: invalidf(format, args...)} }

// Err returns why t could not be made, or nil.
func (t *Type) Err() error {
	if t == nil {
		return errNilType
	}
	return t.err
}

// Size returns the bytes of data in one element, not counting gaps.
func (t *Type) Size() int {
	if t == nil {
		return 0
	}
	return t.size
}

// Extent returns t's lower bound and the distance from one element to the next, in bytes. Unless
// [Resized] or [Subarray] set them, in t or in a part of it, they are those of TrueExtent, with the
// extent rounded up to the alignment of t's values.
func (t *Type) Extent() (lb, extent int) {
	if t == nil {
		return 0, 0
	}
	return t.lb, t.extent
}

// TrueExtent returns the displacement of the lowest byte of an element's data, and the distance
// from there to the end of the highest.
func (t *Type) TrueExtent() (lb, extent int) {
	if t == nil {
		return 0, 0
	}
	return t.data.lo, t.data.hi - t.data.lo
}

// Kind returns the one basic kind that t is made of: [reflect.Struct] if there are several, and
// [reflect.Invalid] if t holds no data. An int counts as Int64, a uint or uintptr as Uint64. The half
// floats count as Struct, and [Type.Holds] tells them apart.
func (t *Type) Kind() reflect.Kind {
	if t == nil {
		return reflect.Invalid
	}
	return t.kind
}

// Holds reports whether t's sequence of basic kinds is that of unit, repeated zero or more times.
// It compares 61-bit hashes, in constant time.
func (t *Type) Holds(unit *Type) bool {
	if t.Err() != nil || unit.Err() != nil {
		return false
	}
	if t == unit || t.size == 0 {
		return true
	}
	return t.kind == unit.kind && t.size%unit.size == 0 && t.signature.commutes(unit.signature)
}
