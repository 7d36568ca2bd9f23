package datatype

import (
	"reflect"
	"sync"
)

// basics holds the Type of each basic kind, and nil for the other kinds.
var basics = [...]*Type{
	reflect.Bool:       newBasic[bool](),
	reflect.Int:        newBasic[int](),
	reflect.Int8:       newBasic[int8](),
	reflect.Int16:      newBasic[int16](),
	reflect.Int32:      newBasic[int32](),
	reflect.Int64:      newBasic[int64](),
	reflect.Uint:       newBasic[uint](),
	reflect.Uint8:      newBasic[uint8](),
	reflect.Uint16:     newBasic[uint16](),
	reflect.Uint32:     newBasic[uint32](),
	reflect.Uint64:     newBasic[uint64](),
	reflect.Uintptr:    newBasic[uintptr](),
	reflect.Float32:    newBasic[float32](),
	reflect.Float64:    newBasic[float64](),
	reflect.Complex64:  newBasic[complex64](),
	reflect.Complex128: newBasic[complex128](),
	kindFloat16:        newHalf(kindFloat16, "Float16"),
	kindBFloat16:       newHalf(kindBFloat16, "BFloat16"),
}

func newBasic[T any]() *Type {
	goType := reflect.TypeFor[T]()
	kind, size := goType.Kind(), int(goType.Size())
	switch kind {
	case reflect.Int:
		kind = reflect.Int64
	case reflect.Uint, reflect.Uintptr:
		kind = reflect.Uint64
	}
	return &Type{
		shape:  shape{size: size, data: bounds{0, size}, align: goType.Align(), kind: kind, signature: signatureOf(kind)},
		extent: size,
		dense:  true,
		recipe: recipe{by: basic, args: []int{int(kind)}},
		name:   goType.String(),
	}
}

// derived maps the reflect.Type of *T to the Type of T. It only remembers the results of a pure
// function, so sessions cannot affect each other through it.
var derived sync.Map

// Of describes T: a number or bool, or an array or struct of those, named types included. Its
// extent is T's size in memory, and padding is not sent. A T that holds pointers gives an error
// that names the field.
func Of[T any]() *Type { return pointee((*T)(nil)) }

// pointee returns the Type of what a nil pointer would point to. It is not generic, so that its
// callers are small enough to inline.
func pointee(pointer any) *Type {
	switch pointer.(type) {
	case *bool:
		return basics[reflect.Bool]
	case *int:
		return basics[reflect.Int]
	case *int8:
		return basics[reflect.Int8]
	case *int16:
		return basics[reflect.Int16]
	case *int32:
		return basics[reflect.Int32]
	case *int64:
		return basics[reflect.Int64]
	case *uint:
		return basics[reflect.Uint]
	case *uint8:
		return basics[reflect.Uint8]
	case *uint16:
		return basics[reflect.Uint16]
	case *uint32:
		return basics[reflect.Uint32]
	case *uint64:
		return basics[reflect.Uint64]
	case *uintptr:
		return basics[reflect.Uintptr]
	case *float32:
		return basics[reflect.Float32]
	case *float64:
		return basics[reflect.Float64]
	case *complex64:
		return basics[reflect.Complex64]
	case *complex128:
		return basics[reflect.Complex128]
	}
	return lookUp(reflect.TypeOf(pointer))
}

func lookUp(pointerType reflect.Type) *Type {
	t, ok := derived.Load(pointerType)
	if !ok {
		goType := pointerType.Elem()
		t, _ = derived.LoadOrStore(pointerType, derive(goType, goType.String()))
	}
	return t.(*Type)
}

// derive describes goType, which errors call path.
func derive(goType reflect.Type, path string) *Type {
	var t *Type
	switch kind := goType.Kind(); {
	case goType == reflect.TypeFor[float16Bits]():
		return basics[kindFloat16]
	case goType == reflect.TypeFor[bfloat16Bits]():
		return basics[kindBFloat16]
	case int(kind) < len(basics) && basics[kind] != nil:
		return basics[kind]
	case goType.Size() == 0:
		t = Struct()
	case kind == reflect.Array:
		t = Contiguous(goType.Len(), derive(goType.Elem(), path+"[0]"))
	case kind == reflect.Struct:
		t = deriveStruct(goType, path)
	default:
		return holdsPointers(goType, path)
	}
	t.name = goType.String()
	return t
}

func holdsPointers(goType reflect.Type, path string) *Type {
	instead := "numbers, bools, and arrays and structs of them"
	if path == goType.String() { // The type is not a field's.
		path = "the element"
		switch goType.Kind() {
		case reflect.String:
			instead = "a []byte"
		case reflect.Slice:
			instead = "Slice on one flat slice"
		}
	}
	return failed("%s has type %v, which holds pointers; use %s, or send it with package mpigob", path, goType, instead)
}

func deriveStruct(goType reflect.Type, path string) *Type {
	fields := make([]Field, goType.NumField())
	for i := range fields {
		f := goType.Field(i)
		fields[i] = Field{Offset: int(f.Offset), Count: 1, Type: derive(f.Type, path+"."+f.Name)}
	}
	t := Struct(fields...)
	if size := int(goType.Size()); t.err == nil && (t.lb != 0 || t.extent != size) {
		return Resized(0, size, t) // A field of size zero made Go add padding.
	}
	return t
}
