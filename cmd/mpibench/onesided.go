package main

import "github.com/starling-mpi/starling/mpi"

// The workloads on windows.

// accessesPerRound keeps the cost of a round's call out of operations that take nanoseconds.
const accessesPerRound = 16

// onWindow returns a round of rank 0's accesses to a new window of n elements. The other ranks only wait.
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

// fenced returns a round of every rank's accesses to a window over the program's own memory, and a Fence.
func fenced[T any](b *bench, memory []T, access func(*mpi.Window[T]) error) round {
	w, err := mpi.NewWindow(b.Comm, memory)
	if err != nil {
		return func() (int, error) { return 0, err }
	}
	b.cleanups = append(b.cleanups, w.Free)
	return func() (int, error) {
		if err := access(w); err != nil {
			return 0, err
		}
		return 1, w.Fence()
	}
}

func putFence(b *bench) round {
	out := buffer[byte](b.n)
	return fenced(b, buffer[byte](b.n), func(w *mpi.Window[byte]) error { return w.Put(out, b.right, 0) })
}

func accumulateFence(b *bench) round {
	out := buffer[float64](b.n / 8)
	return fenced(b, buffer[float64](window*len(out)), func(w *mpi.Window[float64]) (err error) {
		for i := 0; i < window && err == nil; i++ {
			err = w.Accumulate(out, b.right, i*len(out), mpi.Sum)
		}
		return err
	})
}
