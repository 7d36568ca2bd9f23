//go:build !race

// The race detector makes sync.Pool drop things at random.

package collectives

import (
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// newBuffer returns blocks of cells, which lie one after the other or as the columns of a matrix.
func newBuffer(blocks, cells int, columns bool) mpi.Buffer {
	type cell = [2]uint32
	if !columns {
		return mpi.Slice(make([]cell, blocks*cells))
	}
	column := datatype.Resized(0, 8, datatype.Vector(cells, 1, blocks+1, datatype.Of[cell]()))
	return datatype.View(make([]cell, (blocks+1)*cells), 0, blocks, column)
}

// reusedCalls returns a call of each collective on Buffers that are made once.
func reusedCalls(world *mpi.Comm, cells int, columns bool) map[string]func() error {
	n, op := world.Size(), mpi.Sum
	dst, src := newBuffer(1, cells, columns), newBuffer(1, cells, columns)
	in, out, block := newBuffer(n, cells, columns), newBuffer(n, cells, columns), src.Count()
	var dsts, srcs []mpi.Buffer
	var counts []int
	for rank := range n {
		dsts, srcs, counts = append(dsts, in.Sub(rank*block, block)), append(srcs, out.Sub(rank*block, block)), append(counts, block)
	}
	return map[string]func() error{
		"barrier":              world.Barrier,
		"bcast":                func() error { return world.Bcast(dst, 1) },
		"gather":               func() error { return world.Gather(in, src, 1) },
		"gatherv":              func() error { return world.Gatherv(dsts, src, 1) },
		"scatter":              func() error { return world.Scatter(dst, out, 1) },
		"scatterv":             func() error { return world.Scatterv(dst, srcs, 1) },
		"allgather":            func() error { return world.Allgather(in, src) },
		"allgatherv":           func() error { return world.Allgatherv(dsts, src) },
		"alltoall":             func() error { return world.Alltoall(in, in) },
		"alltoallv":            func() error { return world.Alltoallv(dsts, srcs) },
		"reduce":               func() error { return world.Reduce(dst, src, op, 1) },
		"allreduce":            func() error { return world.Allreduce(dst, src, op) },
		"reduce_scatter":       func() error { return world.ReduceScatter(dst, out, counts, op) },
		"reduce_scatter_block": func() error { return world.ReduceScatter(dst, out, nil, op) },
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
func checkAllocations(t *testing.T, s setup, cells int, columns bool) {
	const runs = 30
	t.Run(s.name, func(t *testing.T) {
		s.launch(t, 5, func(t *testing.T, world *mpi.Comm, _ *observer) {
			calls := reusedCalls(world, cells, columns)
			for _, name := range slices.Sorted(maps.Keys(calls)) {
				if !s.Covers(name) {
					continue
				}
				round := func() { // The barrier keeps any rank from running ahead and piling up messages.
					if err := calls[name](); err != nil {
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
					require.Less(t, countAllocating(runs, round), runs/2, name)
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
	checkAllocations(t, setup{name: "small"}, 1, false)
	checkAllocations(t, setup{name: "large"}, 5000, false)
	checkAllocations(t, setup{name: "columns"}, 67, true)
	checkAllocations(t, inSharedMemory("flat"), 1, false)
	checkAllocations(t, inSharedMemory("split"), 2000, true)
	checkAllocations(t, inSharedMemory("grouped").with("coll_sm_group_size", "2"), 9, false)
	checkAllocations(t, inSegments(onNodes("a,b", false)), 30, true)
	for _, s := range tunedSetups() {
		checkAllocations(t, s, 30, true)
	}
}
