// Ring passes a short and a long message round the ranks, through the transport of package unixbtl:
//
//	mpirun -np 3 --mca btl self,unix ./ring
package main

import (
	"context"
	"fmt"
	"slices"

	_ "example.com/unixbtl"
	"github.com/starling-mpi/starling/mpi"
)

func main() {
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		left, right := (rank+size-1)%size, (rank+1)%size
		for _, n := range []int{1, 1 << 20} {
			mine, got := slices.Repeat([]int{rank + 1}, n), make([]int, n)
			if _, err := world.Sendrecv(mpi.Slice(got), left, 0, mpi.Slice(mine), right, 0); err != nil {
				return err
			}
			if !slices.Equal(got, slices.Repeat([]int{left + 1}, n)) {
				return fmt.Errorf("the %d numbers from rank %d arrived damaged", n, left)
			}
		}
		fmt.Printf("rank %d heard from rank %d\n", rank, left)
		return nil
	})
}
