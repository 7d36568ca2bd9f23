//go:build !purego

package op

import "golang.org/x/sys/cpu"

// halfVectorLoops also needs F16C, which every processor with AVX2 has.
func halfVectorLoops() (width int, float16, bfloat16 halfRow[loop]) {
	if cpu.X86.HasAVX2 {
		float16 = halfRow[loop]{codeSum: sumFloat16AVX2, codeProd: prodFloat16AVX2, codeMin: minFloat16AVX2, codeMax: maxFloat16AVX2}
		bfloat16 = halfRow[loop]{codeSum: sumBFloat16AVX2, codeProd: prodBFloat16AVX2, codeMin: minBFloat16AVX2, codeMax: maxBFloat16AVX2}
	}
	return 32, float16, bfloat16
}

func sumFloat16AVX2(s span)
func prodFloat16AVX2(s span)
func minFloat16AVX2(s span)
func maxFloat16AVX2(s span)

func sumBFloat16AVX2(s span)
func prodBFloat16AVX2(s span)
func minBFloat16AVX2(s span)
func maxBFloat16AVX2(s span)
