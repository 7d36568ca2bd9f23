package mpi_test

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

// Each rank writes into the slice of the next.
func ExampleWindow() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		w, err := mpi.AllocWindow[float64](world, 3)
		if err != nil {
			return err
		}
		if err := w.Put([]float64{1.5, 2.5}, (world.Rank()+1)%world.Size(), 1); err != nil {
			return err
		}
		if err := w.Fence(); err != nil {
			return err
		}
		fmt.Println(w.Local())
		return w.Free()
	})
	// Output: [0 1.5 2.5]
}
