//go:build !purego

package op

import "slices"

// NEON cannot multiply 64-bit integers, and a complex product fills a vector by itself.
var neonLoops = slices.Concat(
	serve(codeSum, integerKinds, sumUint8NEON, sumUint16NEON, sumUint32NEON, sumUint64NEON),
	serve(codeSum, floatOrComplexKinds, sumFloat32NEON, sumFloat64NEON),
	serve(codeProd, integerKinds, prodUint8NEON, prodUint16NEON, prodUint32NEON),
	serve(codeProd, floatKinds, prodFloat32NEON, prodFloat64NEON),
	serve(codeMin, signedKinds, minInt8NEON, minInt16NEON, minInt32NEON, minInt64NEON),
	serve(codeMin, unsignedKinds, minUint8NEON, minUint16NEON, minUint32NEON, minUint64NEON),
	serve(codeMin, floatKinds, minFloat32NEON, minFloat64NEON),
	serve(codeMax, signedKinds, maxInt8NEON, maxInt16NEON, maxInt32NEON, maxInt64NEON),
	serve(codeMax, unsignedKinds, maxUint8NEON, maxUint16NEON, maxUint32NEON, maxUint64NEON),
	serve(codeMax, floatKinds, maxFloat32NEON, maxFloat64NEON),
	serve(codeLogicalAnd, truthKinds, logicalAndUint8NEON, logicalAndUint16NEON, logicalAndUint32NEON, logicalAndUint64NEON),
	serve(codeLogicalOr, truthKinds, logicalOrUint8NEON, logicalOrUint16NEON, logicalOrUint32NEON, logicalOrUint64NEON),
	serve(codeLogicalXor, truthKinds, logicalXorUint8NEON, logicalXorUint16NEON, logicalXorUint32NEON, logicalXorUint64NEON),
	serve(codeBitAnd, bitKinds, bitAndUint8NEON),
	serve(codeBitOr, bitKinds, bitOrUint8NEON),
	serve(codeBitXor, bitKinds, bitXorUint8NEON),
)

func sumUint8NEON(s span)
func sumUint16NEON(s span)
func sumUint32NEON(s span)
func sumUint64NEON(s span)
func sumFloat32NEON(s span)
func sumFloat64NEON(s span)

func prodUint8NEON(s span)
func prodUint16NEON(s span)
func prodUint32NEON(s span)
func prodFloat32NEON(s span)
func prodFloat64NEON(s span)

func minInt8NEON(s span)
func minInt16NEON(s span)
func minInt32NEON(s span)
func minInt64NEON(s span)
func minUint8NEON(s span)
func minUint16NEON(s span)
func minUint32NEON(s span)
func minUint64NEON(s span)
func minFloat32NEON(s span)
func minFloat64NEON(s span)

func maxInt8NEON(s span)
func maxInt16NEON(s span)
func maxInt32NEON(s span)
func maxInt64NEON(s span)
func maxUint8NEON(s span)
func maxUint16NEON(s span)
func maxUint32NEON(s span)
func maxUint64NEON(s span)
func maxFloat32NEON(s span)
func maxFloat64NEON(s span)

func logicalAndUint8NEON(s span)
func logicalAndUint16NEON(s span)
func logicalAndUint32NEON(s span)
func logicalAndUint64NEON(s span)
func logicalOrUint8NEON(s span)
func logicalOrUint16NEON(s span)
func logicalOrUint32NEON(s span)
func logicalOrUint64NEON(s span)
func logicalXorUint8NEON(s span)
func logicalXorUint16NEON(s span)
func logicalXorUint32NEON(s span)
func logicalXorUint64NEON(s span)

func bitAndUint8NEON(s span)
func bitOrUint8NEON(s span)
func bitXorUint8NEON(s span)
