package main

import "github.com/starling-mpi/starling/mpi"

// The workloads of collectives that combine no values.

func barrier(b *bench) round {
	return func() (int, error) { return 1, b.Barrier() }
}

func bcast(b *bench) round {
	data := buffer[byte](b.n)
	return func() (int, error) {
		for root := range b.Size() {
			if err := b.Bcast(mpi.Slice(data), root); err != nil {
				return 0, err
			}
		}
		return b.Size(), nil
	}
}

func allgather(b *bench) round {
	in, out := buffer[byte](b.n*b.Size()), buffer[byte](b.n)
	return func() (int, error) { return 1, b.Allgather(mpi.Slice(in), mpi.Slice(out)) }
}

func alltoall(b *bench) round {
	in, out := buffer[byte](b.n*b.Size()), buffer[byte](b.n*b.Size())
	return func() (int, error) { return 1, b.Alltoall(mpi.Slice(in), mpi.Slice(out)) }
}

// alltoallv has ranks i and j exchange n/2, n or 3n/2 bytes.
func alltoallv(b *bench) round {
	size := b.Size()
	in, out := buffer[byte](b.n/2*3*size), buffer[byte](b.n/2*3*size)
	dst, src := make([]mpi.Buffer, size), make([]mpi.Buffer, size)
	return func() (int, error) {
		at := 0
		for i := range size {
			count := b.n / 2 * (1 + (b.rank+i)%3)
			dst[i], src[i] = mpi.Slice(in[at:][:count]), mpi.Slice(out[at:][:count])
			at += count
		}
		return 1, b.Alltoallv(dst, src)
	}
}

func scatterGather(b *bench) round {
	part, whole := buffer[byte](b.n), buffer[byte](b.n*b.Size())
	return func() (int, error) {
		if err := b.Scatter(mpi.Slice(part), mpi.Slice(whole), 0); err != nil {
			return 0, err
		}
		return 1, b.Gather(mpi.Slice(whole), mpi.Slice(part), 0)
	}
}

func split(b *bench) round {
	return func() (int, error) {
		reversed, err := b.Split(0, b.Size()-b.rank)
		if err != nil {
			return 0, err
		}
		if err := reversed.Barrier(); err != nil {
			return 0, err
		}
		return 1, reversed.Free()
	}
}
