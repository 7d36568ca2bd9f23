// Worksteal counts the primes below a limit. Each rank starts with an equal run of blocks, but high
// blocks take longer, so ranks that finish early steal from the others. A victim never notices: its
// queue is one counter in a window, which thieves advance with an atomic addition.
//
//	go run ./cmd/mpirun -np 4 ./examples/worksteal -limit 20000000
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/starling-mpi/starling/mpi"
)

const blockSize = 2000

func main() {
	limit := flag.Int("limit", 5_000_000, "count the primes below this number")
	flag.Parse()
	mpi.Main(func(_ context.Context, world *mpi.Comm) error {
		if *limit < 0 || *limit > 1e9 { // The sieve takes a byte a number.
			return fmt.Errorf("-limit is %d: give 0 to 1000000000", *limit)
		}
		primes, stolen, err := countPrimes(world, *limit)
		if err != nil || world.Rank() != 0 {
			return err
		}
		if want := sieve(*limit); primes != want {
			return fmt.Errorf("the ranks found %d primes, but a sieve finds %d", primes, want)
		}
		fmt.Printf("%d primes below %d; %d blocks were stolen\n", primes, *limit, stolen)
		return nil
	})
}

// countPrimes returns the totals of all ranks.
func countPrimes(world *mpi.Comm, limit int) (primes, stolen int, err error) {
	// A rank's element counts the blocks that have been taken from its run.
	taken, err := mpi.AllocWindow[int](world, 1)
	if err != nil {
		return 0, 0, err
	}
	blocks, ranks := (limit+blockSize-1)/blockSize, world.Size()
	for step := range ranks {
		owner := (world.Rank() + step) % ranks
		first, end := blocks*owner/ranks, blocks*(owner+1)/ranks
		for {
			n, err := taken.FetchOp(1, owner, 0, mpi.Sum)
			if err != nil {
				return 0, 0, err
			}
			if first+n >= end {
				break
			}
			from := (first + n) * blockSize
			primes += primesIn(from, min(from+blockSize, limit))
			if owner != world.Rank() {
				stolen++
			}
		}
	}
	if err := taken.Free(); err != nil {
		return 0, 0, err
	}
	totals, err := mpi.AllreduceValue(world, [2]int{primes, stolen}, mpi.Sum)
	return totals[0], totals[1], err
}

func primesIn(from, to int) (count int) {
	for n := max(from, 2); n < to; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return count
}

// sieve is the serial answer, by another method.
func sieve(limit int) (count int) {
	composite := make([]bool, limit)
	for n := 2; n < limit; n++ {
		if !composite[n] {
			count++
			for multiple := n * n; multiple < limit; multiple += n {
				composite[multiple] = true
			}
		}
	}
	return count
}
