//go:build !purego

package op

func halfVectorLoops() (width int, float16, bfloat16 halfRow[loop]) {
	float16 = halfRow[loop]{codeSum: sumFloat16NEON, codeProd: prodFloat16NEON, codeMin: minFloat16NEON, codeMax: maxFloat16NEON}
	bfloat16 = halfRow[loop]{codeSum: sumBFloat16NEON, codeProd: prodBFloat16NEON, codeMin: minBFloat16NEON, codeMax: maxBFloat16NEON}
	return 16, float16, bfloat16
}

func sumFloat16NEON(s span)
func prodFloat16NEON(s span)
func minFloat16NEON(s span)
func maxFloat16NEON(s span)

func sumBFloat16NEON(s span)
func prodBFloat16NEON(s span)
func minBFloat16NEON(s span)
func maxBFloat16NEON(s span)
