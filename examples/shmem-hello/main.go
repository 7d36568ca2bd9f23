// Shmem-hello has each PE greet the next one, by writing to its memory and raising a signal there.
//
//	go run ./cmd/oshrun -np 4 ./examples/shmem-hello
package main

import (
	"context"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/shmem"
)

func main() { shmem.Main(greet) }

func greet(ctx context.Context, world *shmem.World) error {
	visitor, err := shmem.Alloc[int](world, 1)
	if err != nil {
		return err
	}
	bell, err := shmem.Alloc[uint64](world, 1)
	if err != nil {
		return err
	}

	me, size := world.Me(), world.Size()
	if err := visitor.PutSignal([]int{me}, (me+1)%size, 0, bell, 1, mpi.Replace); err != nil {
		return err
	}
	if _, err := shmem.WaitUntil(ctx, bell, 0, func(rings uint64) bool { return rings > 0 }); err != nil {
		return err
	}

	from := visitor.Local()[0]
	if want := (me + size - 1) % size; from != want {
		return fmt.Errorf("the greeting is from PE %d, not %d", from, want)
	}
	fmt.Printf("PE %d of %d: hello from PE %d\n", me, size, from)
	return nil
}
