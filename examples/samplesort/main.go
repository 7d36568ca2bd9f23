// Samplesort prints the lines of a file in the order of their bytes, as "LC_ALL=C sort" does.
//
//	go run ./cmd/mpirun -np 4 ./examples/samplesort README.md
//
// Without a file it sorts a list of birds. Each rank reads its own share of the file, so every host
// must have it, and no rank ever holds it all. The ranks pick dividing lines from a sample, and send
// each line to the rank whose range it is in.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpigob"
)

func main() {
	flag.Parse()
	mpi.Main(run)
}

func run(_ context.Context, world *mpi.Comm) error {
	if flag.NArg() > 1 {
		return fmt.Errorf("give one file, not %q", flag.Args())
	}
	lines, err := readShare(world, flag.Arg(0))
	if err != nil {
		return err
	}
	before, err := mpi.AllreduceValue(world, checksum(lines), mpi.Sum)
	if err != nil {
		return err
	}
	if lines, err = sampleSort(world, lines); err != nil {
		return err
	}
	if world.Rank() != 0 {
		return mpigob.Send(world, lines, 0, 0)
	}
	return printAll(world, lines, before)
}

// printAll prints rank 0's lines and then those of each other rank, and checks them on the way.
func printAll(world *mpi.Comm, lines []string, want uint32) (err error) {
	out := bufio.NewWriter(os.Stdout)
	previous, sum := "", uint32(0)
	for rank := range world.Size() {
		if rank > 0 {
			if lines, _, err = mpigob.Recv[[]string](world, rank, 0); err != nil {
				return err
			}
		}
		sum += checksum(lines)
		for _, line := range lines {
			if line < previous {
				return fmt.Errorf("%q comes after %q", line, previous)
			}
			fmt.Fprintln(out, line)
			previous = line
		}
	}
	if sum != want {
		return errors.New("the sorted lines are not those of the file")
	}
	return out.Flush()
}

// checksum is the same for any order of the lines.
func checksum(lines []string) (sum uint32) {
	for _, line := range lines {
		sum += crc32.ChecksumIEEE([]byte(line + "\n"))
	}
	return sum
}
