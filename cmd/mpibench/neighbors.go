package main

import (
	"cmp"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// The workloads in which each rank exchanges messages with its neighbors in a ring of all ranks.

// exchange sends out0 to the right and out1 to the left, and receives their like in in0 and in1.
func (b *bench) exchange(in0, in1, out0, out1 mpi.Buffer) error {
	return mpi.WaitAll(b.Irecv(in0, b.left, 0), b.Irecv(in1, b.right, 1), b.Isend(out0, b.right, 0), b.Isend(out1, b.left, 1))
}

// halo exchanges n elements with both neighbors.
func halo[T any](b *bench) round {
	n := b.n
	in, out := buffer[T](2*n), buffer[T](2*n)
	return func() (int, error) {
		return 1, b.exchange(mpi.Slice(in[:n]), mpi.Slice(in[n:]), mpi.Slice(out[:n]), mpi.Slice(out[n:]))
	}
}

// A particle has padding after its ID.
type particle struct {
	X    [3]float64
	ID   int32
	Mass float64
}

// faceDepth is how many layers of a cube a face has.
const faceDepth = 2

func faces(b *bench) round {
	n, far := b.n, b.n-faceDepth
	in, out := buffer[float64](n*n*n), buffer[float64](n*n*n)
	face := datatype.Vector(n*n, faceDepth, n, datatype.Of[float64]())
	return func() (int, error) {
		return 1, b.exchange(datatype.View(in, 0, 1, face), datatype.View(in, far, 1, face),
			datatype.View(out, 0, 1, face), datatype.View(out, far, 1, face))
	}
}

func sendrecv(b *bench) round {
	in, out := buffer[byte](b.n), buffer[byte](b.n)
	return func() (int, error) {
		_, err := b.Sendrecv(mpi.Slice(in), b.left, 0, mpi.Slice(out), b.right, 0)
		return 1, err
	}
}

func duplex(b *bench) round {
	n := b.n
	in, out := buffer[byte](window*n), buffer[byte](window*n)
	requests := make([]mpi.Request, 2*window)
	return func() (int, error) {
		for i := range window {
			requests[i] = b.Irecv(mpi.Slice(in[i*n:][:n]), b.left, 0)
		}
		for i := range window {
			requests[window+i] = b.Isend(mpi.Slice(out[i*n:][:n]), b.right, 0)
		}
		return 1, mpi.WaitAll(requests...)
	}
}

func polled(b *bench) round {
	in, out := buffer[byte](b.n), buffer[byte](b.n)
	return func() (int, error) {
		receive, send := b.Irecv(mpi.Slice(in), b.left, 0), b.Isend(mpi.Slice(out), b.right, 0)
		return 1, cmp.Or(pollUntilDone(receive), pollUntilDone(send))
	}
}

// pollUntilDone never blocks. It asks until the answer is yes, as a program does between pieces of its work.
func pollUntilDone(r mpi.Request) error {
	for !r.Test() {
	}
	_, err := r.Wait()
	return err
}
