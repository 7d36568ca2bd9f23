// Package typemap gives tests random datatypes, and an independent answer for what each means.
//
// A [Spec] is a tree of constructor calls. Its Type method makes the real thing, and its Map method
// lists every value one by one, as the MPI standard defines it, with no code of package datatype:
//
//	spec := typemap.Random(rand.New(rand.NewPCG(seed, 0)))
//	model := spec.Map()
//	size, origin := model.Room(count)
//	memory := make([]byte, size)
//	buffer := datatype.View(memory, origin, count, spec.Type())
//	want := model.Pack(memory, origin, count)
package typemap

import (
	"reflect"

	"github.com/starling-mpi/starling/datatype"
)

// A Spec describes a datatype. Kind is a basic kind such as "int32", or a constructor's name in
// lower case; the other fields are that constructor's arguments.
type Spec struct {
	Kind                    string
	Count, Blocklen, Stride int
	Blocklens, Displs       []int
	Sizes, Subsizes, Starts []int
	Order                   string // "row" or "col"
	LB, Extent              int
	Fields                  []Field
	Elem                    *Spec
}

// A Field is a part of a struct.
type Field struct {
	Offset, Count int
	Type          Spec
}

type basic struct {
	goType reflect.Type
	of     func() *datatype.Type
}

func basicOf[T any]() basic { return basic{reflect.TypeFor[T](), datatype.Of[T]} }

var basics = map[string]basic{
	"bool": basicOf[bool](),
	"int8": basicOf[int8](), "int16": basicOf[int16](), "int32": basicOf[int32](), "int64": basicOf[int64](),
	"uint8": basicOf[uint8](), "uint16": basicOf[uint16](), "uint32": basicOf[uint32](), "uint64": basicOf[uint64](),
	"float32": basicOf[float32](), "float64": basicOf[float64](),
	"complex64": basicOf[complex64](), "complex128": basicOf[complex128](),
}

// Type builds s with package datatype.
func (s Spec) Type() *datatype.Type {
	switch s.Kind {
	case "contiguous":
		return datatype.Contiguous(s.Count, s.Elem.Type())
	case "vector":
		return datatype.Vector(s.Count, s.Blocklen, s.Stride, s.Elem.Type())
	case "hvector":
		return datatype.Hvector(s.Count, s.Blocklen, s.Stride, s.Elem.Type())
	case "indexed":
		return datatype.Indexed(s.Blocklens, s.Displs, s.Elem.Type())
	case "hindexed":
		return datatype.Hindexed(s.Blocklens, s.Displs, s.Elem.Type())
	case "subarray":
		order := datatype.RowMajor
		if s.Order == "col" {
			order = datatype.ColumnMajor
		}
		return datatype.Subarray(s.Sizes, s.Subsizes, s.Starts, order, s.Elem.Type())
	case "resized":
		return datatype.Resized(s.LB, s.Extent, s.Elem.Type())
	case "struct":
		var fields []datatype.Field
		for _, f := range s.Fields {
			fields = append(fields, datatype.Field{Offset: f.Offset, Count: f.Count, Type: f.Type.Type()})
		}
		return datatype.Struct(fields...)
	}
	return basics[s.Kind].of()
}

// Map returns the type map of s.
func (s Spec) Map() Map {
	if b, ok := basics[s.Kind]; ok {
		return Map{Entries: []Entry{{Type: b.goType}}}
	}
	var m Map
	if s.Kind == "struct" {
		for _, f := range s.Fields {
			m.place(f.Type.Map(), f.Offset, f.Count)
		}
		return m
	}
	elem := s.Elem.Map()
	_, extent := elem.Extent()
	unit := extent
	if s.Kind == "hvector" || s.Kind == "hindexed" {
		unit = 1
	}
	switch s.Kind {
	case "contiguous":
		m.place(elem, 0, s.Count)
	case "vector", "hvector":
		for i := range s.Count {
			m.place(elem, i*s.Stride*unit, s.Blocklen)
		}
	case "indexed", "hindexed":
		for i, displ := range s.Displs {
			m.place(elem, displ*unit, s.Blocklens[i])
		}
	case "subarray":
		cells := product(s.Sizes)
		for cell := range cells {
			if s.inBox(cell) {
				m.place(elem, cell*extent, 1)
			}
		}
		m.lbs, m.ubs = []int{0}, []int{cells * extent}
	case "resized":
		m = Map{Entries: elem.Entries, lbs: []int{s.LB}, ubs: []int{s.LB + s.Extent}}
	}
	return m
}

// inBox reports whether a subarray has the cell, which counts through the whole array in memory.
func (s Spec) inBox(cell int) bool {
	for d, size := range s.Sizes {
		faster := s.Sizes[d+1:]
		if s.Order == "col" {
			faster = s.Sizes[:d]
		}
		if index := cell / product(faster) % size; index < s.Starts[d] || index >= s.Starts[d]+s.Subsizes[d] {
			return false
		}
	}
	return true
}

func product(numbers []int) int {
	p := 1
	for _, n := range numbers {
		p *= n
	}
	return p
}
