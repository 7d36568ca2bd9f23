package main

import "github.com/starling-mpi/starling/mpi"

// The workloads in which rank 0 accesses the window of rank 1, which only waits.

// accessesPerRound keeps the cost of a round's call out of operations that take nanoseconds.
const accessesPerRound = 16

// onWindow returns a round of accesses to a new window of n elements.
func onWindow[T any](b *bench, n int, access func(*mpi.Window[T]) error) round {
	w, err := mpi.AllocWindow[T](b.Comm, n)
	b.cleanups = append(b.cleanups, w.Free)
	return func() (int, error) {
		for i := 0; i < accessesPerRound && b.rank == 0 && err == nil; i++ {
			err = access(w)
		}
		return accessesPerRound, err
	}
}

func put(b *bench) round { return transfer(b, (*mpi.Window[byte]).Put) }
func get(b *bench) round { return transfer(b, (*mpi.Window[byte]).Get) }

func transfer(b *bench, start func(w *mpi.Window[byte], data []byte, rank, index int) error) round {
	data := buffer[byte](b.n)
	return onWindow(b, b.n, func(w *mpi.Window[byte]) error {
		if err := start(w, data, 1, 0); err != nil {
			return err
		}
		return w.Flush(1)
	})
}

func fetchAdd(b *bench) round {
	return onWindow(b, 1, func(w *mpi.Window[int64]) error {
		_, err := w.FetchOp(1, 1, 0, mpi.Sum)
		return err
	})
}
