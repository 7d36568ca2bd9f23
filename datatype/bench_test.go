package datatype_test

import (
	"math/rand/v2"
	"testing"

	. "github.com/starling-mpi/starling/datatype"
)

const benchBytes = 1 << 20

func everyOther(width int) *Type { return Vector(benchBytes/width, width, 2*width, i8) }

// scattered returns blocks of 1 to longest float64, with gaps of 1 to 3.
func scattered(longest int) *Type {
	source := rand.New(rand.NewPCG(1, 2))
	var lengths, displs []int
	for size, at := 0, 0; size < benchBytes; {
		n := 1 + source.IntN(longest)
		lengths, displs = append(lengths, n), append(displs, at)
		size, at = size+8*n, at+n+1+source.IntN(3)
	}
	return Indexed(lengths, displs, f64)
}

// BenchmarkFragments moves 1 MiB in parts of 32 KiB, as a transport does.
func BenchmarkFragments(b *testing.B) {
	for _, tc := range []struct {
		name string
		typ  *Type
	}{
		{"contiguous", Contiguous(benchBytes, i8)},
		{"strided1", everyOther(1)},
		{"strided2", everyOther(2)},
		{"strided4", everyOther(4)},
		{"strided8", everyOther(8)},
		{"strided16", everyOther(16)},
		{"strided24", everyOther(24)},
		{"strided64", everyOther(64)},
		{"structs", Contiguous(benchBytes/19, Of[particle]())},
		{"indexed1", scattered(1)},
		{"indexed1to4", scattered(4)},
		{"box", Subarray([]int{64, 64, 64}, []int{64, 64, 32}, []int{0, 0, 16}, RowMajor, f64)},
	} {
		_, extent := tc.typ.Extent()
		buffer, part := View(noise(extent, 1), 0, 1, tc.typ), make([]byte, 32<<10)
		run := func(name string, move func([]byte, int) int) {
			b.Run(tc.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(buffer.Size()))
				for b.Loop() {
					for at := 0; at < buffer.Size(); {
						at += move(part, at)
					}
				}
			})
		}
		run("pack", buffer.PackAt)
		run("unpack", buffer.UnpackAt)
	}
}

var sink int

func BenchmarkBuffer(b *testing.B) {
	numbers, particles, column := make([]float64, 64), make([]particle, 1), Vector(8, 1, 8, f64)
	one, other := Slice(numbers[:1]), Slice(numbers[1:2])
	b.Run("Slice/float64", func(b *testing.B) {
		for b.Loop() {
			sink += Slice(numbers).Size()
		}
	})
	b.Run("Slice/struct", func(b *testing.B) {
		for b.Loop() {
			sink += Slice(particles).Size()
		}
	})
	b.Run("View", func(b *testing.B) {
		for b.Loop() {
			sink += View(numbers, 3, 1, column).Size()
		}
	})
	b.Run("Copy8", func(b *testing.B) {
		for b.Loop() {
			Copy(one, other)
		}
	})
}

func BenchmarkBuildIndexed(b *testing.B) {
	for b.Loop() {
		scattered(1)
	}
}
