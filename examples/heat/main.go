// Heat finds the steady temperature of a plate with hot and cold spots, and draws it.
//
//	go run ./cmd/mpirun -np 4 ./examples/heat
//
// Each rank owns a strip of columns. Before each sweep it swaps its edge columns with its
// neighbours, straight out of the grid through a column datatype, and now and then all ranks agree
// on the residual with an Allreduce. The field is the same, bit for bit, on any number of ranks.
//
// On Ctrl-C or SIGTERM it saves the field as a checkpoint. The next run goes on from that, on any
// number of ranks, and removes it when it has drawn the picture.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

var (
	width      = flag.Int("width", 640, "columns in the plate")
	height     = flag.Int("height", 400, "rows in the plate")
	tolerance  = flag.Float64("tolerance", 1e-7, "stop when no cell changes by more than this in a sweep")
	output     = flag.String("o", "heat.png", "the picture to write")
	checkpoint = flag.String("checkpoint", "heat.npy", "the file to save the field in on a signal, and to go on from")
)

func main() {
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		report := func(format string, args ...any) {
			if world.Rank() == 0 {
				fmt.Printf(format+"\n", args...)
			}
		}
		s, err := newStrip(world, *width, *height)
		if err != nil {
			return err
		}
		report("%d x %d cells on %d ranks", *width, *height, world.Size())
		resumed, err := s.load(*checkpoint)
		if err != nil {
			return err
		}
		if resumed {
			report("going on from %s", *checkpoint)
		}

		start := time.Now()
		settled, err := s.solve(ctx, *tolerance, func(sweeps int, residual float64) { report("sweep %5d  residual %.2e", sweeps, residual) })
		if err != nil {
			return err
		}
		if !settled {
			report("stopped; saving %s", *checkpoint)
			return s.save(*checkpoint)
		}
		field, err := s.gather()
		if err != nil || world.Rank() != 0 {
			return err
		}
		report("solved in %.2f s; checksum %08x; writing %s", time.Since(start).Seconds(), checksum(field), *output)
		if err := draw(*output, field, *width); err != nil || !resumed {
			return err
		}
		return os.Remove(*checkpoint)
	})
}
