// Package check is mpi_check: it has ranks compare their calls, and reports where they disagree.
package check

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mca"
)

// Enabled is the parameter mpi_check.
var Enabled = mca.Bool("mpi_check", false,
	"find collectives and element types on which ranks disagree, and what Finalize leaves undone; slow, and on by default in mpitest").Level(2).Agreed()

// A shape tells another rank what a buffer holds.
type shape struct {
	Bytes     int64
	Signature uint64
	Kind      uint8    // It is a reflect.Kind.
	Type      [47]byte // The name may be cut short.
}

const shapeSize = 64

func shapeOf(b datatype.Buffer) shape {
	if b.Size() == 0 {
		return shape{}
	}
	s := shape{Bytes: int64(b.Size()), Signature: b.Signature(), Kind: uint8(b.Type().Kind())}
	copy(s.Type[:], b.Type().String())
	return s
}

func (s shape) String() string {
	if s.Bytes == 0 {
		return "0 bytes"
	}
	return fmt.Sprintf("%d bytes of %s", s.Bytes, text(s.Type[:]))
}

func text(padded []byte) string { return string(bytes.TrimRight(padded, "\x00")) }

// untyped reports whether s is plain bytes, which may stand for anything, as datatype.Pack's do.
func (s shape) untyped() bool { return reflect.Kind(s.Kind) == reflect.Uint8 }

func (s shape) equals(t shape) bool { return s.Bytes == t.Bytes && s.Signature == t.Signature }

func (s shape) matches(t shape) bool {
	return s.equals(t) || s.Bytes == t.Bytes && (s.untyped() || t.untyped())
}

// fits reports whether a message, no longer than dst, has the elements that dst starts with.
func (s shape) fits(dst datatype.Buffer) bool {
	if s.Bytes == 0 || s.untyped() {
		return true
	}
	size, kind := int64(dst.Type().Size()), dst.Type().Kind()
	if s.Bytes%size == 0 {
		return s.matches(shapeOf(dst.Sub(0, int(s.Bytes/size))))
	}
	// Part of an element has no signature, so a mixture of kinds is accepted.
	return kind == reflect.Kind(s.Kind) || kind == reflect.Struct || kind == reflect.Uint8
}
