package datatype_test

import (
	"fmt"
	"log"
	"unsafe"

	"github.com/starling-mpi/starling/datatype"
)

func ExampleVector() {
	const rows, cols = 3, 4
	matrix := []float64{
		11, 12, 13, 14,
		21, 22, 23, 24,
		31, 32, 33, 34,
	}
	column := datatype.Vector(rows, 1, cols, datatype.Of[float64]())

	third := make([]float64, rows)
	datatype.Copy(datatype.Slice(third), datatype.View(matrix, 2, 1, column))
	fmt.Println(third)
	// Output: [13 23 33]
}

// With the extent of one number, each column begins one number after the last.
func ExampleResized() {
	const rows, cols = 2, 3
	matrix := []int32{
		1, 2, 3,
		4, 5, 6,
	}
	column := datatype.Resized(0, 4, datatype.Vector(rows, 1, cols, datatype.Of[int32]()))

	transposed := make([]int32, len(matrix))
	datatype.Copy(datatype.Slice(transposed), datatype.View(matrix, 0, cols, column))
	fmt.Println(transposed)
	// Output: [1 4 2 5 3 6]
}

func ExampleSubarray() {
	grid := make([]int, 3*4)
	inner := datatype.Subarray([]int{3, 4}, []int{1, 2}, []int{1, 1}, datatype.RowMajor, datatype.Of[int]())
	datatype.Copy(datatype.View(grid, 0, 1, inner), datatype.Slice([]int{7, 8}))
	fmt.Println(grid)
	// Output: [0 0 0 0 0 7 8 0 0 0 0 0]
}

func ExampleOf() {
	type Particle struct {
		Mass  float64
		Alive bool
	}
	t := datatype.Of[Particle]()
	_, extent := t.Extent()
	fmt.Println(t.Size(), "bytes of", extent, "are sent")
	// Output: 9 bytes of 16 are sent
}

func ExampleView() {
	numbers := []int32{1, 2, 3}
	backwards := datatype.Resized(0, -4, datatype.Of[int32]())

	reversed := make([]int32, 3)
	datatype.Copy(datatype.Slice(reversed), datatype.View(numbers, 2, 3, backwards))
	fmt.Println(reversed)
	fmt.Println(datatype.View(numbers, 1, 3, backwards).Err())
	// Output:
	// [3 2 1]
	// invalid buffer: View: 3 of Resized(0, -4, int32) at index 1 touch bytes [-4, 8) of a slice of 12 bytes
}

// The lower triangle of a matrix: row i gives its first i+1 numbers.
func ExampleIndexed() {
	matrix := []int{
		11, 12, 13,
		21, 22, 23,
		31, 32, 33,
	}
	triangle := datatype.Indexed([]int{1, 2, 3}, []int{0, 3, 6}, datatype.Of[int]())

	packed := make([]int, 6)
	datatype.Copy(datatype.Slice(packed), datatype.View(matrix, 0, 1, triangle))
	fmt.Println(packed)
	// Output: [11 21 22 31 32 33]
}

// One field of each struct in a slice.
func ExampleStruct() {
	type particle struct{ Position, Mass float64 }
	particles := []particle{{1, 0.5}, {2, 0.25}}

	field := datatype.Field{Offset: int(unsafe.Offsetof(particle{}.Mass)), Count: 1, Type: datatype.Of[float64]()}
	mass := datatype.Resized(0, int(unsafe.Sizeof(particle{})), datatype.Struct(field))

	masses := make([]float64, len(particles))
	datatype.Copy(datatype.Slice(masses), datatype.View(particles, 0, len(particles), mass))
	fmt.Println(masses)
	// Output: [0.5 0.25]
}

func ExamplePack() {
	packed, err := datatype.Pack(nil, datatype.Slice([]int32{1, 2, 3}))
	if err != nil {
		log.Fatal(err)
	}
	var first [2]int32
	used, err := datatype.Unpack(datatype.Ptr(&first), packed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(first, "from", used, "of", len(packed), "bytes")
	// Output: [1 2] from 8 of 12 bytes
}

// The v collectives take one Buffer for each rank.
func ExampleBuffer_Split() {
	for rank, part := range datatype.Slice(make([]float64, 5)).Split(2, 0, 3) {
		fmt.Println("rank", rank, "has", part.Count(), "numbers in", part.Size(), "bytes")
	}
	// Output:
	// rank 0 has 2 numbers in 16 bytes
	// rank 1 has 0 numbers in 0 bytes
	// rank 2 has 3 numbers in 24 bytes
}
