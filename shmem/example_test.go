package shmem_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
	"github.com/starling-mpi/starling/shmem"
)

// mainOn is shmem.Main with several PEs in this process.
func mainOn(pes int, body func(context.Context, *shmem.World) error) {
	// Within one process the heaps are Go's memory, which is slow to clear at the default size.
	os.Setenv("SHMEM_SYMMETRIC_SIZE", "1M")
	defer os.Unsetenv("SHMEM_SYMMETRIC_SIZE")
	mpitest.Main(pes, func(ctx context.Context, c *mpi.Comm) error {
		world, err := shmem.Open(c)
		if err != nil {
			return err
		}
		if err := body(ctx, world); err != nil {
			return err
		}
		return world.Close()
	})
}

// Each PE writes to the next. Without a launcher there is one PE, which is its own neighbor. The
// examples that need more call mainOn where a program calls shmem.Main.
func Example() {
	shmem.Main(func(_ context.Context, world *shmem.World) error {
		inbox, err := shmem.Alloc[float64](world, 4)
		if err != nil {
			return err
		}
		if err := inbox.Put([]float64{1.5, 2.5}, (world.Me()+1)%world.Size(), 1); err != nil {
			return err
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		fmt.Println(inbox.Local())
		return nil
	})
	// Output: [0 1.5 2.5 0]
}

// An MPI program opens a World when it needs one.
func ExampleOpen() {
	mpi.Main(func(_ context.Context, c *mpi.Comm) error {
		world, err := shmem.Open(c)
		if err != nil {
			return err
		}
		fmt.Println("rank", c.Rank(), "is PE", world.Me())
		return world.Close()
	})
	// Output: rank 0 is PE 0
}

func ExampleSym_Get() {
	mainOn(2, func(_ context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 2
		s, err := shmem.Alloc[int](world, 2)
		if err != nil {
			return err
		}
		copy(s.Local(), []int{world.Me(), 100 + world.Me()})
		if err := world.Barrier(); err != nil {
			return err
		}
		theirs := make([]int, 2)
		err = s.Get(theirs, 1-world.Me(), 0)
		fmt.Println("PE", world.Me(), "reads", theirs)
		return err
	})
	// Unordered output:
	// PE 0 reads [1 101]
	// PE 1 reads [0 100]
}

// The signal tells PE 1 that the data is there, with no barrier.
func ExampleSym_PutSignal() {
	mainOn(2, func(ctx context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 2
		data, err := shmem.Alloc[float64](world, 2)
		if err != nil {
			return err
		}
		ready, err := shmem.Alloc[uint64](world, 1)
		if err != nil {
			return err
		}
		if world.Me() == 0 {
			return data.PutSignal([]float64{1.5, 2.5}, 1, 0, ready, 1, mpi.Replace)
		}
		if _, err := shmem.WaitUntil(ctx, ready, 0, func(v uint64) bool { return v == 1 }); err != nil {
			return err
		}
		fmt.Println(data.Local())
		return nil
	})
	// Output: [1.5 2.5]
}

// A counter on PE 0 deals out each task once.
func ExampleFetchOp() {
	mainOn(2, func(_ context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 2
		next, err := shmem.Alloc[int](world, 1)
		if err != nil {
			return err
		}
		for {
			task, err := shmem.FetchOp(next, 1, 0, 0, mpi.Sum)
			if err != nil || task >= 3 {
				return err
			}
			fmt.Println("task", task)
		}
	})
	// Unordered output:
	// task 0
	// task 1
	// task 2
}

// The lock makes one step of a read, a change and a write.
func ExampleMutex() {
	mainOn(3, func(_ context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 3
		s, err := shmem.Alloc[int](world, 1)
		if err != nil {
			return err
		}
		mu, err := shmem.NewMutex(world)
		if err != nil {
			return err
		}
		value := make([]int, 1)
		if err := errors.Join(mu.Lock(), s.Get(value, 0, 0)); err != nil {
			return err
		}
		value[0] = 10*value[0] + 7
		if err := errors.Join(s.Put(value, 0, 0), mu.Unlock()); err != nil {
			return err
		}

		err = world.Barrier()
		if world.Me() == 0 {
			fmt.Println(s.Local())
		}
		return err
	})
	// Output: [777]
}

func ExampleReduce() {
	mainOn(4, func(_ context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 4
		s, err := shmem.Alloc[int](world, 2)
		if err != nil {
			return err
		}
		copy(s.Local(), []int{1, world.Me()})
		err = shmem.Reduce(world.Team, s, s, mpi.Sum)
		if world.Me() == 0 {
			fmt.Println(s.Local())
		}
		return err
	})
	// Output: [4 6]
}

func ExampleTeam_SplitStrided() {
	mainOn(4, func(_ context.Context, world *shmem.World) error { // shmem.Main, under oshrun -np 4
		odd, err := world.SplitStrided(1, 2, world.Size()/2)
		if odd == nil { // The PE is even, or the split has failed.
			return err
		}
		fmt.Println("PE", world.Me(), "is number", odd.Me(), "of the odd ones")
		return odd.Free()
	})
	// Unordered output:
	// PE 1 is number 0 of the odd ones
	// PE 3 is number 1 of the odd ones
}
