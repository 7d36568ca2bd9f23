package mem_test

import (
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
