package main

import (
	"context"
	"slices"
	"time"

	"github.com/starling-mpi/starling/mpi"
)

const (
	batches       = 5
	singleRounds  = 9
	shortestBatch = 0.025 // It counts seconds.
)

// A round does a workload once, and returns how many operations that held.
type round func() (operations int, err error)

// measure returns the microseconds that one operation takes.
func (w *workload) measure(ctx context.Context, world *mpi.Comm, n int) (micros float64, err error) {
	b := newBench(ctx, world, n)
	if do := w.prepare(b); b.singly {
		micros, err = medianBatch(world, do, singleRounds, 1)
	} else {
		micros, err = median(world, do)
	}
	return micros, b.close(err)
}

func median(world *mpi.Comm, do round) (micros float64, err error) {
	if _, _, err := batch(world, do, 1); err != nil {
		return 0, err
	}
	rounds := 1
	for ; ; rounds *= 2 {
		seconds, _, err := batch(world, do, rounds)
		if err != nil {
			return 0, err
		}
		if seconds >= shortestBatch {
			break
		}
	}
	return medianBatch(world, do, batches, rounds)
}

func medianBatch(world *mpi.Comm, do round, batches, rounds int) (micros float64, err error) {
	times := make([]float64, batches)
	for i := range times {
		seconds, operations, err := batch(world, do, rounds)
		if err != nil {
			return 0, err
		}
		times[i] = seconds * 1e6 / float64(operations)
	}
	slices.Sort(times)
	return times[batches/2], nil
}

// batch returns the time that the slowest rank takes.
func batch(world *mpi.Comm, do round, rounds int) (seconds float64, operations int, err error) {
	if err := world.Barrier(); err != nil {
		return 0, 0, err
	}
	start := time.Now()
	for range rounds {
		n, err := do()
		if err != nil {
			return 0, 0, err
		}
		operations += n
	}
	seconds, err = mpi.AllreduceValue(world, time.Since(start).Seconds(), mpi.Max)
	return seconds, operations, err
}
