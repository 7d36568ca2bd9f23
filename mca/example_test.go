package mca_test

import (
	"fmt"
	"log"
	"os"

	"github.com/starling-mpi/starling/mca"
)

// A framework for ways to store checkpoints, with two components and a parameter.
var (
	store     = mca.NewFramework[func(*mca.Params) (string, error)]("store", "where checkpoints go")
	blockSize = mca.Size("store_disk_block_size", 64<<10, "bytes written at a time").Range(512, 1<<30)
)

type storeComponent = mca.Component[func(*mca.Params) (string, error)]

func init() {
	store.Register(storeComponent{Name: "flash", Priority: 50, Help: "a local device", Open: func(*mca.Params) (string, error) {
		return "", fmt.Errorf("%w: no device", mca.ErrUnavailable)
	}})
	store.Register(storeComponent{Name: "disk", Priority: 10, Help: "any file system", Open: func(p *mca.Params) (string, error) {
		return fmt.Sprint("blocks of ", blockSize.In(p)), nil
	}})
}

func ExampleLoad() {
	params, err := mca.Load(mca.Sources{
		Program: []mca.Setting{{Name: "store_disk_block_size", Value: "4k"}},
		Environ: []string{"OMPI_MCA_store_disk_block_size=1m"}, // This is usually os.Environ().
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(blockSize.In(params), "from", blockSize.Source(params))
	// Output: 1048576 from environment variable OMPI_MCA_store_disk_block_size
}

func ExampleOpenBest() {
	params, err := mca.Load(mca.Sources{Environ: []string{"OMPI_MCA_store_base_verbose=10"}, Log: os.Stdout})
	if err != nil {
		log.Fatal(err)
	}
	best, err := mca.OpenBest(store, params, func(c storeComponent) (string, error) { return c.Open(params) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(best.Name, "with", best.Module)
	// Output:
	// store: flash: unavailable: no device
	// store: using disk (priority 10)
	// disk with blocks of 65536
}

func ExampleWriteInfo() {
	params, err := mca.Load(mca.Sources{})
	if err != nil {
		log.Fatal(err)
	}
	if err := mca.WriteInfo(os.Stdout, params, "--param", "store", "disk", "--level", "3", "--parsable"); err != nil {
		log.Fatal(err)
	}
	// Output:
	// mca:store:disk:priority:10
	// mca:store:disk:help:any file system
}
