package mpigob

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"reflect"
)

// A repair restores what gob does not tell apart: a pointer to a zero from nil, -0 from 0, and an empty
// slice or map from a nil one. It follows the value in the message, if there is any such thing in it.
type repair struct {
	// These give the place in the parent's struct, slice or array, or map. Pointers and interfaces take no step.
	Field string
	Index int
	Key   []byte

	NegativeReal, NegativeImag, Empty, Nil bool
	Parts                                  []*repair

	Vital bool // It does more than tell empty from nil.
}

// with adds a part to r, which may be nil.
func (r *repair) with(part *repair) *repair {
	if r == nil {
		r = new(repair)
	}
	r.Parts, r.Vital = append(r.Parts, part), r.Vital || part.Vital
	return r
}

// firstPath names the fields that lead to the first vital repair.
func (r *repair) firstPath() string {
	for _, part := range r.Parts {
		if part.Vital && part.Field != "" {
			return "." + part.Field + part.firstPath()
		} else if part.Vital {
			return "[...]" + part.firstPath()
		}
	}
	return ""
}

// apply needs a v that can be set. It panics if the repair is not for such a value.
func (r *repair) apply(v reflect.Value) error {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	signedZero := func(negative bool) float64 {
		if negative {
			return math.Copysign(0, -1)
		}
		return 0
	}
	switch {
	case v.Kind() == reflect.Interface && !v.IsNil():
		return r.applyToCopy(v.Elem(), v.Set)
	case r.Empty:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case r.Nil:
		v.SetZero()
	case r.NegativeReal && v.CanFloat():
		v.SetFloat(signedZero(true))
	case r.NegativeReal || r.NegativeImag:
		v.SetComplex(complex(signedZero(r.NegativeReal), signedZero(r.NegativeImag)))
	}
	for _, part := range r.Parts {
		if err := part.applyWithin(v); err != nil {
			return err
		}
	}
	return nil
}

func (r *repair) applyToCopy(v reflect.Value, store func(reflect.Value)) error {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	err := r.apply(copied)
	store(copied)
	return err
}

func (r *repair) applyWithin(parent reflect.Value) error {
	switch parent.Kind() {
	case reflect.Struct:
		if field := parent.FieldByName(r.Field); field.IsValid() {
			return within("."+r.Field, r.apply(field))
		}
		return within("."+r.Field, r.lost("was set, but this type has no room for it; receive the type that was sent"))
	case reflect.Map:
		key, value := lookUp(parent, r.Key)
		if !value.IsValid() {
			return r.lost("has a key that has changed on the way")
		}
		return withinEntry(key, r.applyToCopy(value, func(v reflect.Value) { parent.SetMapIndex(key, v) }))
	}
	if err := r.apply(parent.Index(r.Index)); err != nil {
		return within(fmt.Sprintf("[%d]", r.Index), err)
	}
	return nil
}

// lost returns the error for a repair whose place is not there, or nil if that loses no data.
func (r *repair) lost(why string) error {
	if !r.Vital {
		return nil
	}
	return faultf("%s", why)
}

// encodeKey returns nil for a key whose copy would not find the entry, such as a pointer or a NaN.
func encodeKey(m, key reflect.Value) []byte {
	var stream bytes.Buffer
	holder := reflect.New(key.Type())
	holder.Elem().Set(key)
	if gob.NewEncoder(&stream).EncodeValue(holder) != nil {
		return nil
	}
	if !infoOf(key.Type()).alwaysWhole {
		if _, value := lookUp(m, stream.Bytes()); !value.IsValid() {
			return nil
		}
	}
	return stream.Bytes()
}

func lookUp(m reflect.Value, encodedKey []byte) (key, value reflect.Value) {
	key = reflect.New(m.Type().Key())
	if gob.NewDecoder(bytes.NewReader(encodedKey)).DecodeValue(key) != nil {
		return key, value
	}
	return key.Elem(), m.MapIndex(key.Elem())
}
