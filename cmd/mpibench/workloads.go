package main

import "github.com/starling-mpi/starling/mpi"

type workload struct {
	name    string
	prepare func(*bench) round
	scale   scale
	help    string
}

var workloads = []workload{
	{"latency", latency, messageSizes, "one-way time of N bytes"},
	{"touched", touched, messageSizes, "as latency, but the message is written before and read after"},
	{"vector", vector, messageSizes, "as latency, with N bytes laid out as every other float64"},
	{"stream", stream, windowSizes, "time a message, with 64 of N bytes in flight"},
	{"matching", matching, receiveCounts, "time an 8-byte message, with N receives matched last to first"},
	{"latency_th", latencyInGoroutines, goroutineCounts, "as latency:8, over N goroutines a rank"},
	{"rate_th", rateInGoroutines, goroutineCounts, "as stream:8, over N goroutines a rank"},
	{"bw_th", bandwidthInGoroutines, goroutineCounts, "as stream:65536, over N goroutines a rank"},
	{"put", put, messageSizes, "one Put of N bytes to an allocated window, and its Flush"},
	{"get", get, messageSizes, "one Get of N bytes from an allocated window, and its Flush"},
	{"fetch_add", fetchAdd, noSize, "one FetchOp that adds to an int64 in an allocated window"},
	{"barrier", barrier, noSize, "one Barrier"},
	{"bcast", bcast, collectiveSizes, "one Bcast of N bytes, from each root in turn"},
	{"allreduce", allreduce, collectiveSizes, "one Allreduce that sums N bytes of float64"},
	{"allgather", allgather, collectiveSizes, "one Allgather of N bytes a rank"},
	{"alltoall", alltoall, collectiveSizes, "one Alltoall of N bytes to each rank"},
}

// A scale is what a workload's N means.
type scale struct {
	unit        string
	least, most int
	steps       []int // A table has a row for each.
}

var (
	messageSizes    = scale{"bytes", 0, 1 << 31, append([]int{0}, doublings(1, 64<<20)...)}
	windowSizes     = scale{"bytes", 0, 64 << 20, append([]int{0}, doublings(1, 4<<20)...)}
	collectiveSizes = scale{"bytes", 0, 1 << 30, doublings(8, 4<<20)}
	noSize          = scale{"bytes", 0, 1 << 30, []int{0}}
	receiveCounts   = scale{"receives", 1, 1 << 22, doublings(1, 1<<16)}
	goroutineCounts = scale{"goroutines", 1, 256, doublings(1, 64)}
)

func doublings(from, to int) (steps []int) {
	for n := from; n <= to; n *= 2 {
		steps = append(steps, n)
	}
	return steps
}

// A bench is one rank's part in a measurement.
type bench struct {
	*mpi.Comm
	rank     int
	n        int
	cleanups []func() error
}

// buffer returns memory that has been written, so that its pages are real and distinct.
func buffer[T byte | float64](n int) []T {
	b := make([]T, n)
	for i := 0; i < n; i += 512 {
		b[i] = 1
	}
	return b
}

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

func allreduce(b *bench) round {
	in, out := buffer[float64](b.n/8), buffer[float64](b.n/8)
	return func() (int, error) { return 1, b.Allreduce(mpi.Slice(in), mpi.Slice(out), mpi.Sum) }
}

func allgather(b *bench) round {
	in, out := buffer[byte](b.n*b.Size()), buffer[byte](b.n)
	return func() (int, error) { return 1, b.Allgather(mpi.Slice(in), mpi.Slice(out)) }
}

func alltoall(b *bench) round {
	in, out := buffer[byte](b.n*b.Size()), buffer[byte](b.n*b.Size())
	return func() (int, error) { return 1, b.Alltoall(mpi.Slice(in), mpi.Slice(out)) }
}
