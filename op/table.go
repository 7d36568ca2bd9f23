package op

import "reflect"

// A table holds the loops of the built-in operations for the types that are made of one basic kind.
// An entry without a scalar loop does not apply.
type table [codeCount][reflect.Struct + 1]loops

var (
	// byKind is not changed after the package is initialised.
	byKind table

	// anyBytes is Replace for mixed types, and any operation for types that hold nothing.
	anyBytes = loops{unit: 1, scalar: replace[byte]}
)

func init() {
	byKind.addScalarLoops()
	byKind.addWords()
	for _, set := range usableSets() {
		byKind.addVectorLoops(set)
	}
}

func (t *table) addScalarLoops() {
	addIntegers[int8, uint8](t, reflect.Int8, reflect.Uint8)
	addIntegers[int16, uint16](t, reflect.Int16, reflect.Uint16)
	addIntegers[int32, uint32](t, reflect.Int32, reflect.Uint32)
	addIntegers[int64, uint64](t, reflect.Int64, reflect.Uint64)
	addFloats[float32](t, reflect.Float32, reflect.Complex64)
	addFloats[float64](t, reflect.Float64, reflect.Complex128)
	for _, c := range []code{codeLogicalAnd, codeLogicalOr, codeLogicalXor, codeReplace} {
		t[c][reflect.Bool] = t[c][reflect.Uint8]
	}
}

// A column is one kind's scalar loops.
type column [codeCount]loop

func (t *table) add(kind reflect.Kind, unit int, col column) {
	for c, scalar := range col {
		if scalar != nil {
			t[c][kind] = loops{unit: unit, scalar: scalar}
		}
	}
}

// addIntegers adds the two integer kinds of one size. Only their order tells them apart.
func addIntegers[S integer, U unsigned](t *table, signedKind, unsignedKind reflect.Kind) {
	col := column{
		codeSum: sumInts[U], codeProd: prodInts[U], codeMin: minInts[U], codeMax: maxInts[U],
		codeLogicalAnd: logicalAnd[U], codeLogicalOr: logicalOr[U], codeLogicalXor: logicalXor[U],
		codeBitAnd: bitAnd[U], codeBitOr: bitOr[U], codeBitXor: bitXor[U],
		codeReplace: replace[U],
	}
	t.add(unsignedKind, sizeOf[U](), col)
	col[codeMin], col[codeMax] = minInts[S], maxInts[S]
	t.add(signedKind, sizeOf[S](), col)
}

func addFloats[T float](t *table, realKind, complexKind reflect.Kind) {
	t.add(realKind, sizeOf[T](), column{
		codeSum: sumFloats[T], codeProd: prodFloats[T], codeMin: minFloats[T], codeMax: maxFloats[T],
		codeReplace: replace[T],
	})
	t.add(complexKind, sizeOf[[2]T](), column{
		codeSum: sumComplex[T], codeProd: prodComplex[T], codeReplace: replace[[2]T],
	})
}
