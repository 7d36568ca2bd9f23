package mpigob

import (
	"fmt"
	"math"
	"reflect"
	"sync"
)

// A walker walks a value as gob will. At the sender it refuses what gob would drop, and notes the repairs
// for what gob would change. At both ends it tallies the fields, which shows what the receiver's type lacks.
type walker struct {
	received bool // The value has been decoded, and only its tallies are wanted.
	tallies  tallies
	open     map[reference]bool // These lead to the current place.
	depth    int
}

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// maxDepth keeps the walker, and gob, far from overflowing the stack.
const maxDepth = 400_000

func walkValue(v reflect.Value, received bool) (tallies, *repair, error) {
	s := walker{received: received, tallies: tallies{}, open: map[reference]bool{}}
	r, err := s.walk(v, s.tallies.of(""), false)
	return s.tallies, r, err
}

// walk adds v to t, the tally of the innermost field around it. Gob leaves out a zero that is inField: in
// a field itself, or behind its pointers.
func (s *walker) walk(v reflect.Value, t *tally, inField bool) (*repair, error) {
	if s.depth++; s.depth > maxDepth {
		return nil, faultf("is nested over %d deep; send a slice in place of a list", maxDepth)
	}
	defer func() { s.depth-- }()
	switch info := infoOf(v.Type()); {
	case s.received && info.decodesItself:
		t.count++
		return nil, nil
	case !s.received && info.encodesItself:
		if !holdsNothing(v) {
			t.count++
		}
		return nil, checkPromoted(v, info)
	}
	switch v.Kind() {
	case reflect.Struct:
		return s.walkFields(v)
	case reflect.Array:
		return s.walkElements(v, t)
	case reflect.Interface:
		return s.walkInterface(v, t)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return s.follow(v, t, inField)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		if !v.IsNil() {
			return nil, faultf("is a %v, which cannot be sent; set it to nil", v.Type())
		}
	case reflect.Float32, reflect.Float64:
		return tallyNumber(t, complex(v.Float(), 0), inField), nil
	case reflect.Complex64, reflect.Complex128:
		return tallyNumber(t, v.Complex(), inField), nil
	default:
		if !v.IsZero() {
			t.count++
		}
	}
	return nil, nil
}

func tallyNumber(t *tally, z complex128, inField bool) *repair {
	re, im := math.Float64bits(real(z)), math.Float64bits(imag(z))
	if z != 0 {
		t.count++
		t.digest += scramble(re) + scramble(im)
	} else if inField && re|im != 0 {
		return &repair{NegativeReal: re != 0, NegativeImag: im != 0, Vital: true}
	}
	return nil
}

func (s *walker) walkFields(v reflect.Value) (r *repair, err error) {
	for i, field := range infoOf(v.Type()).fields {
		// Gob fills the promoted fields of an unexported struct, although it does not send them.
		if !field.IsExported() && (!s.received || !field.Anonymous) {
			if !s.received && !holdsNothing(v.Field(i)) {
				return nil, within("."+field.Name, faultf("is set but unexported, so gob would drop it; "+
					"export it, clear it, or give %v the methods GobEncode and GobDecode", v.Type()))
			}
			continue
		}
		part, err := s.walk(v.Field(i), s.tallies.of(field.Name), true)
		if err != nil {
			return nil, within("."+field.Name, err)
		}
		if part != nil {
			part.Field = field.Name
			r = r.with(part)
		}
	}
	return r, nil
}

func (s *walker) walkElements(v reflect.Value, t *tally) (r *repair, err error) {
	switch element := infoOf(v.Type().Elem()); {
	case element.alwaysWhole:
		if v.Kind() == reflect.Array && !v.IsZero() { // A slice has been counted by its length.
			t.count++
		}
		return nil, nil
	case v.Len() > 0 && v.Index(0).CanFloat() && !element.encodesItself && !element.decodesItself:
		for i := range v.Len() { // A walk of each would take several times as long as gob does.
			tallyNumber(t, complex(v.Index(i).Float(), 0), false)
		}
		return nil, nil
	}
	for i := range v.Len() {
		part, err := s.walk(v.Index(i), t, false)
		if err != nil {
			return nil, within(fmt.Sprintf("[%d]", i), err)
		}
		if part != nil {
			part.Index = i
			r = r.with(part)
		}
	}
	return r, nil
}

func (s *walker) walkInterface(v reflect.Value, t *tally) (*repair, error) {
	if v.IsNil() {
		return nil, nil
	}
	t.count++
	r, err := s.walk(v.Elem(), t, false)
	if err == nil && !s.received {
		err = checkRegistered(v.Elem())
	}
	return r, err
}

// follow walks what a pointer, a slice or a map refers to.
func (s *walker) follow(v reflect.Value, t *tally, inField bool) (*repair, error) {
	ref := reference{typ: v.Type(), address: v.Pointer()}
	if v.Kind() != reflect.Pointer {
		ref.length = v.Len()
	}
	switch {
	case v.IsNil() && v.Kind() == reflect.Pointer && !inField:
		return nil, faultf("is a nil pointer, which gob sends only as a field of a struct")
	case v.IsNil() && v.Kind() == reflect.Map && !inField:
		return &repair{Nil: true}, nil
	case v.IsNil():
		return nil, nil
	case v.Kind() == reflect.Slice && ref.length == 0:
		return &repair{Empty: true}, nil
	case s.open[ref]:
		return nil, faultf("leads back to a value that holds it, and gob cannot send a cycle")
	}
	s.open[ref] = true
	defer delete(s.open, ref)
	t.count += uint64(ref.length)
	switch v.Kind() {
	case reflect.Slice:
		return s.walkElements(v, t)
	case reflect.Map:
		return s.walkEntries(v, t)
	}
	return s.walkTarget(v.Elem(), t, inField)
}

func (s *walker) walkTarget(target reflect.Value, t *tally, inField bool) (*repair, error) {
	kind := target.Kind()
	if kind == reflect.Pointer && target.IsNil() {
		return nil, faultf("points to a nil pointer, which gob cannot send")
	}
	r, err := s.walk(target, t, inField)
	if inField && kind != reflect.Struct && kind != reflect.Array && holdsNothing(target) {
		if r == nil {
			r = new(repair) // Any repair makes the pointers on its way.
		}
		r.Vital = true
	}
	return r, err
}

func (s *walker) walkEntries(m reflect.Value, t *tally) (r *repair, err error) {
	if infoOf(m.Type().Key()).alwaysWhole && infoOf(m.Type().Elem()).alwaysWhole {
		return nil, nil
	}
	for entries := m.MapRange(); entries.Next(); {
		part, err := s.walkEntry(m, entries.Key(), entries.Value(), t)
		if err != nil {
			return nil, err
		}
		if part != nil {
			r = r.with(part)
		}
	}
	return r, nil
}

func (s *walker) walkEntry(m, key, value reflect.Value, t *tally) (*repair, error) {
	r, err := s.walk(key, t, false)
	if err == nil && r != nil && r.Vital && !s.received {
		err = within(r.firstPath(), faultf("is -0 or points to a zero, which gob would lose in the key of a map"))
	}
	if err != nil {
		return nil, within("[key]", err)
	}
	if r, err = s.walk(value, t, false); err != nil || r == nil || s.received {
		return nil, withinEntry(key, err)
	}
	if r.Key = encodeKey(m, key); r.Key != nil {
		return r, nil
	}
	if r.Vital {
		err = within(r.firstPath(), faultf("is -0 or points to a zero, which gob would lose under a key that is not equal to its copy"))
	}
	return nil, withinEntry(key, err)
}

// holdsNothing reports whether a value is zero, but for slices and maps that are empty, and for locks:
// a sender may well hold the one that guards the value.
func holdsNothing(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(v.Float()) == 0
	case reflect.Complex64, reflect.Complex128:
		return math.Float64bits(real(v.Complex()))|math.Float64bits(imag(v.Complex())) == 0
	case reflect.Struct:
		if t := v.Type(); t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]() {
			return true
		}
		for _, field := range v.Fields() {
			if !holdsNothing(field) {
				return false
			}
		}
		return true
	case reflect.Array:
		for i := range v.Len() {
			if !holdsNothing(v.Index(i)) {
				return false
			}
		}
		return true
	}
	return v.IsZero()
}
