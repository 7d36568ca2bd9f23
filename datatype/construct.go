package datatype

import "slices"

// Contiguous returns count elements of elem, each one extent after the last.
func Contiguous(count int, elem *Type) *Type {
	return build(recipe{contiguous, []int{count}, []*Type{elem}})
}

// Vector returns count blocks of blocklen elements. The blocks begin stride extents of elem apart,
// and stride may be zero or negative.
func Vector(count, blocklen, stride int, elem *Type) *Type {
	return build(recipe{vector, []int{count, blocklen, stride}, []*Type{elem}})
}

// Hvector is [Vector] with the stride in bytes.
func Hvector(count, blocklen, stride int, elem *Type) *Type {
	return build(recipe{hvector, []int{count, blocklen, stride}, []*Type{elem}})
}

// Indexed returns blocks of elements: block i has blocklens[i] of them and begins displs[i]
// extents of elem from the origin. Blocks are packed in the order given, and an empty one sets no
// bound.
func Indexed(blocklens, displs []int, elem *Type) *Type {
	return buildIndexed(indexed, blocklens, displs, elem)
}

// Hindexed is [Indexed] with the displacements in bytes.
func Hindexed(blocklens, displs []int, elem *Type) *Type {
	return buildIndexed(hindexed, blocklens, displs, elem)
}

func buildIndexed(by constructor, blocklens, displs []int, elem *Type) *Type {
	if len(blocklens) != len(displs) {
		return failed("%v: %d block lengths for %d displacements", by, len(blocklens), len(displs))
	}
	return build(recipe{by, slices.Concat(blocklens, displs), []*Type{elem}})
}

// A Field is a part of a [Struct]: Count elements of Type, the first at Offset.
type Field struct {
	Offset int   // It counts bytes.
	Count  int   // It may be 0.
	Type   *Type // Each element has this Type.
}

// Struct returns the fields, packed in the order given. For a Go struct, [Of] is simpler.
//
// As in MPI, bounds that [Resized] or [Subarray] set are sticky: if some fields have them, those
// fields alone give the struct's bounds.
func Struct(fields ...Field) *Type {
	r := recipe{structure, make([]int, 2*len(fields)), make([]*Type, len(fields))}
	for i, f := range fields {
		r.args[i], r.args[len(fields)+i], r.elems[i] = f.Count, f.Offset, f.Type
	}
	return build(r)
}

// An Order says how an array of several dimensions lies in memory.
type Order int

const (
	// RowMajor is the order of Go and C: the last index varies fastest.
	RowMajor Order = iota
	// ColumnMajor is the order of Fortran: the first index varies fastest.
	ColumnMajor
)

// Subarray returns the box of subsizes elements that begins at starts, in an array of sizes
// elements. Its lower bound is 0 and its extent is the whole array's.
func Subarray(sizes, subsizes, starts []int, order Order, elem *Type) *Type {
	if len(sizes) != len(subsizes) || len(sizes) != len(starts) {
		return failed("Subarray: %d sizes, %d subsizes and %d starts; give one of each for every dimension",
			len(sizes), len(subsizes), len(starts))
	}
	return build(recipe{subarray, slices.Concat(sizes, subsizes, starts, []int{int(order)}), []*Type{elem}})
}

// Resized returns elem's data with a new lower bound and extent, in bytes. Either may be negative.
// The data does not move; the extent sets where the next element lies.
func Resized(lb, extent int, elem *Type) *Type {
	return build(recipe{resized, []int{lb, extent}, []*Type{elem}})
}
