package main

import (
	"context"
	"errors"
	"os"

	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/mpi"
)

// A bench is one rank's part in a measurement.
type bench struct {
	*mpi.Comm
	ctx         context.Context
	rank        int
	left, right int // They are its neighbors in a ring of all ranks.
	n           int
	pool        int // The workload cold takes its buffers from so many bytes.
	cleanups    []func() error
	singly      bool   // Each round is timed by itself, and not in a batch.
	file        string // This rank is to remove it.
}

func newBench(ctx context.Context, world *mpi.Comm, n int) *bench {
	rank, size := world.Rank(), world.Size()
	return &bench{Comm: world, ctx: ctx, rank: rank, left: (rank + size - 1) % size, right: (rank + 1) % size, n: n, pool: coldPool}
}

// close runs the clean-ups, unless there has been an error, after which they might wait for ever.
func (b *bench) close(err error) error {
	for _, free := range b.cleanups {
		if err == nil {
			err = free()
		}
	}
	if b.file != "" {
		err = errors.Join(err, os.Remove(b.file))
	}
	return err
}

// buffer returns memory that has been written, so that its pages are real and distinct.
func buffer[T any](n int) []T {
	b := make([]T, n)
	fill(cast.Bytes(b), 1)
	return b
}

// fill is C's memset.
func fill(b []byte, value byte) {
	if len(b) == 0 {
		return
	}
	b[0] = value
	for done := 1; done < len(b); {
		done += copy(b[done:], b[:min(done, 1<<10)])
	}
}
