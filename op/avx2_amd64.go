//go:build !purego

package op

import "slices"

var avx2Loops = slices.Concat(
	serve(codeSum, integerKinds, sumUint8AVX2, sumUint16AVX2, sumUint32AVX2, sumUint64AVX2),
	serve(codeSum, floatOrComplexKinds, sumFloat32AVX2, sumFloat64AVX2),
	serve(codeProd, integerKinds, prodUint8AVX2, prodUint16AVX2, prodUint32AVX2, prodUint64AVX2),
	serve(codeProd, floatKinds, prodFloat32AVX2, prodFloat64AVX2, prodComplex64AVX2, prodComplex128AVX2),
	serve(codeMin, signedKinds, minInt8AVX2, minInt16AVX2, minInt32AVX2, minInt64AVX2),
	serve(codeMin, unsignedKinds, minUint8AVX2, minUint16AVX2, minUint32AVX2, minUint64AVX2),
	serve(codeMin, floatKinds, minFloat32AVX2, minFloat64AVX2),
	serve(codeMax, signedKinds, maxInt8AVX2, maxInt16AVX2, maxInt32AVX2, maxInt64AVX2),
	serve(codeMax, unsignedKinds, maxUint8AVX2, maxUint16AVX2, maxUint32AVX2, maxUint64AVX2),
	serve(codeMax, floatKinds, maxFloat32AVX2, maxFloat64AVX2),
	serve(codeLogicalAnd, truthKinds, logicalAndUint8AVX2, logicalAndUint16AVX2, logicalAndUint32AVX2, logicalAndUint64AVX2),
	serve(codeLogicalOr, truthKinds, logicalOrUint8AVX2, logicalOrUint16AVX2, logicalOrUint32AVX2, logicalOrUint64AVX2),
	serve(codeLogicalXor, truthKinds, logicalXorUint8AVX2, logicalXorUint16AVX2, logicalXorUint32AVX2, logicalXorUint64AVX2),
	serve(codeBitAnd, bitKinds, bitAndUint8AVX2),
	serve(codeBitOr, bitKinds, bitOrUint8AVX2),
	serve(codeBitXor, bitKinds, bitXorUint8AVX2),
)

func sumUint8AVX2(s span)
func sumUint16AVX2(s span)
func sumUint32AVX2(s span)
func sumUint64AVX2(s span)
func sumFloat32AVX2(s span)
func sumFloat64AVX2(s span)

func prodUint8AVX2(s span)
func prodUint16AVX2(s span)
func prodUint32AVX2(s span)
func prodUint64AVX2(s span)
func prodFloat32AVX2(s span)
func prodFloat64AVX2(s span)
func prodComplex64AVX2(s span)
func prodComplex128AVX2(s span)

func minInt8AVX2(s span)
func minInt16AVX2(s span)
func minInt32AVX2(s span)
func minInt64AVX2(s span)
func minUint8AVX2(s span)
func minUint16AVX2(s span)
func minUint32AVX2(s span)
func minUint64AVX2(s span)
func minFloat32AVX2(s span)
func minFloat64AVX2(s span)

func maxInt8AVX2(s span)
func maxInt16AVX2(s span)
func maxInt32AVX2(s span)
func maxInt64AVX2(s span)
func maxUint8AVX2(s span)
func maxUint16AVX2(s span)
func maxUint32AVX2(s span)
func maxUint64AVX2(s span)
func maxFloat32AVX2(s span)
func maxFloat64AVX2(s span)

func logicalAndUint8AVX2(s span)
func logicalAndUint16AVX2(s span)
func logicalAndUint32AVX2(s span)
func logicalAndUint64AVX2(s span)
func logicalOrUint8AVX2(s span)
func logicalOrUint16AVX2(s span)
func logicalOrUint32AVX2(s span)
func logicalOrUint64AVX2(s span)
func logicalXorUint8AVX2(s span)
func logicalXorUint16AVX2(s span)
func logicalXorUint32AVX2(s span)
func logicalXorUint64AVX2(s span)

func bitAndUint8AVX2(s span)
func bitOrUint8AVX2(s span)
func bitXorUint8AVX2(s span)
