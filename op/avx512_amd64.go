//go:build !purego

package op

import "slices"

var avx512Loops = slices.Concat(
	serve(codeSum, integerKinds, sumUint8AVX512, sumUint16AVX512, sumUint32AVX512, sumUint64AVX512),
	serve(codeSum, floatOrComplexKinds, sumFloat32AVX512, sumFloat64AVX512),
	serve(codeProd, integerKinds, prodUint8AVX512, prodUint16AVX512, prodUint32AVX512, prodUint64AVX512),
	serve(codeProd, floatKinds, prodFloat32AVX512, prodFloat64AVX512, prodComplex64AVX512, prodComplex128AVX512),
	serve(codeMin, signedKinds, minInt8AVX512, minInt16AVX512, minInt32AVX512, minInt64AVX512),
	serve(codeMin, unsignedKinds, minUint8AVX512, minUint16AVX512, minUint32AVX512, minUint64AVX512),
	serve(codeMin, floatKinds, minFloat32AVX512, minFloat64AVX512),
	serve(codeMax, signedKinds, maxInt8AVX512, maxInt16AVX512, maxInt32AVX512, maxInt64AVX512),
	serve(codeMax, unsignedKinds, maxUint8AVX512, maxUint16AVX512, maxUint32AVX512, maxUint64AVX512),
	serve(codeMax, floatKinds, maxFloat32AVX512, maxFloat64AVX512),
	serve(codeLogicalAnd, truthKinds, logicalAndUint8AVX512, logicalAndUint16AVX512, logicalAndUint32AVX512, logicalAndUint64AVX512),
	serve(codeLogicalOr, truthKinds, logicalOrUint8AVX512, logicalOrUint16AVX512, logicalOrUint32AVX512, logicalOrUint64AVX512),
	serve(codeLogicalXor, truthKinds, logicalXorUint8AVX512, logicalXorUint16AVX512, logicalXorUint32AVX512, logicalXorUint64AVX512),
	serve(codeBitAnd, bitKinds, bitAndUint8AVX512),
	serve(codeBitOr, bitKinds, bitOrUint8AVX512),
	serve(codeBitXor, bitKinds, bitXorUint8AVX512),
)

func sumUint8AVX512(s span)
func sumUint16AVX512(s span)
func sumUint32AVX512(s span)
func sumUint64AVX512(s span)
func sumFloat32AVX512(s span)
func sumFloat64AVX512(s span)

func prodUint8AVX512(s span)
func prodUint16AVX512(s span)
func prodUint32AVX512(s span)
func prodUint64AVX512(s span)
func prodFloat32AVX512(s span)
func prodFloat64AVX512(s span)
func prodComplex64AVX512(s span)
func prodComplex128AVX512(s span)

func minInt8AVX512(s span)
func minInt16AVX512(s span)
func minInt32AVX512(s span)
func minInt64AVX512(s span)
func minUint8AVX512(s span)
func minUint16AVX512(s span)
func minUint32AVX512(s span)
func minUint64AVX512(s span)
func minFloat32AVX512(s span)
func minFloat64AVX512(s span)

func maxInt8AVX512(s span)
func maxInt16AVX512(s span)
func maxInt32AVX512(s span)
func maxInt64AVX512(s span)
func maxUint8AVX512(s span)
func maxUint16AVX512(s span)
func maxUint32AVX512(s span)
func maxUint64AVX512(s span)
func maxFloat32AVX512(s span)
func maxFloat64AVX512(s span)

func logicalAndUint8AVX512(s span)
func logicalAndUint16AVX512(s span)
func logicalAndUint32AVX512(s span)
func logicalAndUint64AVX512(s span)
func logicalOrUint8AVX512(s span)
func logicalOrUint16AVX512(s span)
func logicalOrUint32AVX512(s span)
func logicalOrUint64AVX512(s span)
func logicalXorUint8AVX512(s span)
func logicalXorUint16AVX512(s span)
func logicalXorUint32AVX512(s span)
func logicalXorUint64AVX512(s span)

func bitAndUint8AVX512(s span)
func bitOrUint8AVX512(s span)
func bitXorUint8AVX512(s span)
