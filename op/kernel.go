package op

import (
	"encoding/binary"
	"fmt"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cpu"
)

// A Kernel is an operation bound to one kind of element. It is a small value, safe for concurrent
// use. Only a Kernel that [Op.For] returned without an error may be used.
type Kernel struct {
	loops       *loops
	commutative bool
}

// A loop sets dst[i] = a[i] op b[i] over packed operands. It does not keep the span.
type loop func(span)

// loops holds the ways to apply one operation to one kind of element.
type loops struct {
	unit   int
	scalar loop
	vector loop // If not nil, it gives scalar's bits, and takes only multiples of width bytes.
	user   bool // They call a function of the user's.
	width  int  // It is a power of two, and a multiple of unit.

	// word, if not nil, gives scalar's bits for a single operand of 8 bytes.
	word func(a, b uint64) uint64
}

// For binds o to the elements of t. The error wraps [ErrInvalid] if o does not apply to them, and is t's
// own if t is invalid. Every usable operation applies to a type that holds no data.
func (o Op) For(t *datatype.Type) (Kernel, error) {
	if l := &byKind[o.code][t.Kind()]; l.scalar != nil {
		return Kernel{l, o.commutative}, nil
	}
	l, err := o.search(t)
	return Kernel{l, o.commutative}, err
}

// search finds the loops that t's kind alone does not decide.
func (o Op) search(t *datatype.Type) (*loops, error) {
	switch {
	case o == Op{}:
		return nil, fmt.Errorf("%w: %v applies to %s", ErrInvalid, o, descriptions[codeNone].domain)
	case o.user != nil && o.user.err != nil:
		return nil, fmt.Errorf("%w: %v: %w", ErrInvalid, o, o.user.err)
	case t.Err() != nil:
		return nil, t.Err()
	case t.Size() == 0 || o.code == codeReplace:
		return &anyBytes, nil
	case o.user != nil:
		if o.user.loops.unit > 0 && t.Holds(o.user.layout) {
			return &o.user.loops, nil
		}
		return nil, o.misfit(t, fmt.Sprintf("types made of whole %v values", o.user.operand))
	case o.code <= codeMax:
		if l := halfLoopsFor(o.code, t); l != nil {
			return l, nil
		}
	case o.code == codeMinLoc || o.code == codeMaxLoc:
		if l := locLoopsFor(o.code, t); l != nil {
			return l, nil
		}
	}
	return nil, o.misfit(t, descriptions[o.code].domain)
}

func (o Op) misfit(t *datatype.Type, domain string) error {
	return fmt.Errorf("%w: %v does not apply to %v; it applies to %s", ErrInvalid, o, t, domain)
}

// Unit returns the packed size of one operand, at least 1. A packed stream may be cut at any multiple
// of it. Types with one signature have one Unit.
func (k Kernel) Unit() int { return k.loops.unit }

// Commutative reports whether the operands may be combined in any order.
func (k Kernel) Commutative() bool { return k.commutative }

// Combine sets dst[i] = a[i] op b[i] for each operand in dst. All three hold packed bytes, of any
// alignment. dst may be a or b, but must not otherwise overlap them.
//
// Combine allocates nothing, and operands on the stack stay there. It panics if len(dst) is not a
// multiple of Unit, or if a or b is shorter. A panic in a user's function passes through.
func (k Kernel) Combine(dst, a, b []byte) {
	if len(a) < len(dst) || len(b) < len(dst) {
		panic(shortOperandError{len(dst), len(a), len(b)})
	}
	switch l := k.loops; {
	case len(dst) == 8 && l.word != nil:
		binary.NativeEndian.PutUint64(dst, l.word(binary.NativeEndian.Uint64(a), binary.NativeEndian.Uint64(b)))
	case l.vector == nil || len(dst) < l.width:
		l.scalar(spanOf(dst, a, b).borrowed())
	default:
		l.combineWide(spanOf(dst, a, b).borrowed())
	}
}

func (l *loops) combineWide(s span) {
	body := s.n &^ (l.width - 1)
	for done := 0; done < body; done += cpu.MaxChunk {
		if done > 0 {
			cpu.PreemptionPoint()
		}
		l.vector(s.sub(done, min(body-done, cpu.MaxChunk)))
	}
	if body < s.n {
		l.scalar(s.sub(body, s.n-body))
	}
}

// checkWhole panics unless n bytes are a whole number of operands. The scalar loops call it, as
// they know the unit as a constant and need no division.
func checkWhole(n, unit int) {
	if n%unit != 0 {
		panic(cutOperandError{n % unit, unit})
	}
}

type cutOperandError struct{ bytes, unit int }

func (e cutOperandError) Error() string {
	return fmt.Sprintf("op: Combine ends %d bytes into an operand of %d", e.bytes, e.unit)
}

type shortOperandError struct{ dst, a, b int }

func (e shortOperandError) Error() string {
	return fmt.Sprintf("op: Combine of %d and %d bytes into %d", e.a, e.b, e.dst)
}
