package mem_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/starling-mpi/starling/mem"
)

func ExampleMap() {
	region, err := mem.Map(mem.Params{Length: 1 << 20, Flags: mem.Allocate | mem.NonBlock})
	if err != nil {
		log.Fatal(err)
	}
	counters, err := mem.Slice[int64](region)
	if err != nil {
		log.Fatal(err)
	}
	counters[1]++
	fmt.Println(len(counters), counters[:3])
	if err := region.Unmap(); err != nil {
		log.Fatal(err)
	}
	// Output: 131072 [0 1 0]
}

// Without Allocate, the Region is memory that the caller has.
func ExampleMap_register() {
	memory := []byte("mine")
	region, err := mem.Map(mem.Params{Memory: memory})
	if err != nil {
		log.Fatal(err)
	}
	region.Bytes()[0] = 'n'
	if err := region.Unmap(); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", memory)
	// Output: nine
}

// A Fixed mapping never replaces another.
func ExampleMap_fixed() {
	first, err := mem.Map(mem.Params{Length: 1 << 16, Flags: mem.Allocate})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = first.Unmap() }()

	_, err = mem.Map(mem.Params{Address: first.Address(), Length: 1 << 16, Flags: mem.Allocate | mem.Fixed})
	fmt.Println(errors.Is(err, mem.ErrInUse))
	// Output: true
}
