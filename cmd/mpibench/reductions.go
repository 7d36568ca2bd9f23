package main

import (
	"time"

	"github.com/starling-mpi/starling/mpi"
)

// The workloads of collectives that combine values.

const bucketCount = 16

func allreduce(b *bench) round { return b.allreduceWith(mpi.Sum) }

func userOp(b *bench) round {
	return b.allreduceWith(mpi.NewOp(func(x, y float64) float64 {
		if x > y {
			return x
		}
		return y
	}).Commutative())
}

func (b *bench) allreduceWith(op mpi.Op) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8)
	return func() (int, error) { return 1, b.Allreduce(mpi.Slice(in), mpi.Slice(out), op) }
}

func iallreduce(b *bench) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8)
	return func() (int, error) {
		_, err := b.Iallreduce(mpi.Slice(in), mpi.Slice(out), mpi.Sum).Wait()
		return 1, err
	}
}

func iallreducePolled(b *bench) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8)
	return func() (int, error) { return 1, pollUntilDone(b.Iallreduce(mpi.Slice(in), mpi.Slice(out), mpi.Sum)) }
}

// buckets has many reductions in flight, as a step of training a model has.
func buckets(b *bench) round {
	count := b.n / 4
	data := buffer[float32](bucketCount * count)
	requests := make([]mpi.Request, bucketCount)
	return func() (int, error) {
		for i := range requests {
			bucket := mpi.Slice(data[i*count:][:count])
			requests[i] = b.Iallreduce(bucket, bucket, mpi.Max)
		}
		return 1, mpi.WaitAll(requests...)
	}
}

func uneven(b *bench) round {
	work, turn := time.Duration(b.n)*time.Microsecond, 0
	return func() (int, error) {
		for began := time.Now(); turn%b.Size() == b.rank && time.Since(began) < work; {
		}
		turn++
		_, err := mpi.AllreduceValue(b.Comm, 1.0, mpi.Sum)
		return 1, err
	}
}

// scan ends with a Barrier, or the low ranks would run ahead and the calls would overlap.
func scan(b *bench) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8)
	return func() (int, error) {
		if err := b.Scan(mpi.Slice(in), mpi.Slice(out), mpi.Sum); err != nil {
			return 0, err
		}
		return 1, b.Barrier()
	}
}

func reduceScatter(b *bench) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8*b.Size())
	return func() (int, error) { return 1, b.ReduceScatter(mpi.Slice(in), mpi.Slice(out), nil, mpi.Sum) }
}
