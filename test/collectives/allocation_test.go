//go:build !race

// The race detector makes sync.Pool drop things at random.

package collectives

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

// reusedCalls returns a call of each collective on Buffers that are made once.
func reusedCalls(world *mpi.Comm, l layout, cells int) map[string]func() error {
	n, op := world.Size(), operations[0].op
	dst, src := newRegion(l, 1, cells).buffer, newRegion(l, 1, cells).buffer
	in, out := newRegion(l, n, cells), newRegion(l, n, cells)
	var dsts, srcs []mpi.Buffer
	var counts []int
	for rank := range n {
		dsts, srcs, counts = append(dsts, in.block(rank)), append(srcs, out.block(rank)), append(counts, src.Count())
	}
	return map[string]func() error{
		"barrier":              world.Barrier,
		"bcast":                func() error { return world.Bcast(dst, 1) },
		"gather":               func() error { return world.Gather(in.buffer, src, 1) },
		"gatherv":              func() error { return world.Gatherv(dsts, src, 1) },
		"scatter":              func() error { return world.Scatter(dst, out.buffer, 1) },
		"scatterv":             func() error { return world.Scatterv(dst, srcs, 1) },
		"allgather":            func() error { return world.Allgather(in.buffer, src) },
		"allgatherv":           func() error { return world.Allgatherv(dsts, src) },
		"alltoall":             func() error { return world.Alltoall(in.buffer, in.buffer) },
		"alltoallv":            func() error { return world.Alltoallv(dsts, srcs) },
		"reduce":               func() error { return world.Reduce(dst, src, op, 1) },
		"allreduce":            func() error { return world.Allreduce(dst, src, op) },
		"reduce_scatter":       func() error { return world.ReduceScatter(dst, out.buffer, counts, op) },
		"reduce_scatter_block": func() error { return world.ReduceScatter(dst, out.buffer, nil, op) },
		"scan":                 func() error { return world.Scan(dst, src, op) },
		"exscan":               func() error { return world.Exscan(dst, src, op) },
	}
}

// countAllocating returns in how many runs of f the process allocates. An average would not do: whenever
// ranks take their turns in a new order, pools may grow by dozens of objects at once.
func countAllocating(runs int, f func()) (count int) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // A sync.Pool fills for each processor.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	for range runs {
		before := stats.Mallocs
		f()
		if runtime.ReadMemStats(&stats); stats.Mallocs > before {
			count++
		}
	}
	return count
}

// checkAllocations counts on rank 0 what all ranks of the process allocate.
func checkAllocations(t *testing.T, s setup, l layout, cells int) {
	const runs = 30
	t.Run(s.name, func(t *testing.T) {
		s.launch(t, 5, func(t *testing.T, world *mpi.Comm, _ *observer) {
			calls := reusedCalls(world, l, cells)
			for _, c := range collectives {
				if !s.covers(c.name) {
					continue
				}
				round := func() { // The barrier keeps any rank from running ahead and piling up messages.
					if err := calls[c.name](); err != nil {
						t.Fatal(err)
					}
					if err := world.Barrier(); err != nil {
						t.Fatal(err)
					}
				}
				for range runs {
					round()
				}
				if world.Rank() == 0 {
					require.Less(t, countAllocating(runs, round), runs/2, c.name)
				} else {
					for range runs {
						round()
					}
				}
				require.NoError(t, world.Barrier())
			}
		})
	})
}

func TestBlockingCollectivesDoNotAllocate(t *testing.T) {
	checkAllocations(t, setup{name: "small"}, layouts[0], 1)
	checkAllocations(t, setup{name: "large"}, layouts[0], 5000)
	checkAllocations(t, setup{name: "columns"}, layouts[2], 67)
	for _, s := range tunedSetups() {
		checkAllocations(t, s, layouts[2], 30)
	}
}
