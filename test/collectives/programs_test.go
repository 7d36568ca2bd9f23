package collectives

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// Small whole programs, as users write them, each against its serial answer.

func onSomeFabrics(t *testing.T, body func(*testing.T, *mpi.Comm)) {
	testfabric.On(t, testfabric.Named("self", "vader+tcp"), 5, body)
}

func TestTranspose(t *testing.T) {
	onSomeFabrics(t, func(t *testing.T, world *mpi.Comm) {
		const rows = 3 // Each rank has so many.
		n := rows * world.Size()
		matrix, transposed, want := make([]int, rows*n), make([]int, rows*n), make([]int, rows*n)
		for i := range matrix {
			row, column := world.Rank()*rows+i/n, i%n
			matrix[i], want[i] = 100*row+column, 100*column+row
		}

		// Squares leave row by row, and land column by column.
		ints := datatype.Of[int]()
		square := datatype.Resized(0, rows*ints.Size(), datatype.Vector(rows, rows, n, ints))
		column := datatype.Resized(0, ints.Size(), datatype.Vector(rows, 1, n, ints))
		require.NoError(t, world.Alltoall(datatype.View(transposed, 0, n, column), datatype.View(matrix, 0, world.Size(), square)))
		require.Equal(t, want, transposed)
	})
}

// exchange sends counts[i] of the values to rank i, and returns what the others send.
func exchange(t *testing.T, world *mpi.Comm, values, counts []int) []int {
	incoming := make([]int, world.Size())
	require.NoError(t, world.Alltoall(mpi.Slice(incoming), mpi.Slice(counts)))
	total := 0
	for _, n := range incoming {
		total += n
	}
	received := make([]int, total)
	require.NoError(t, world.Alltoallv(mpi.Slice(received).Split(incoming...), mpi.Slice(values).Split(counts...)))
	return received
}

func TestSampleSort(t *testing.T) {
	const each = 1000
	onSomeFabrics(t, func(t *testing.T, world *mpi.Comm) {
		all := rand.New(rand.NewPCG(1, 0)).Perm(each * world.Size())
		mine := slices.Sorted(slices.Values(all[world.Rank()*each:][:each]))

		splitters, err := mpi.AllgatherValue(world, mine[world.Rank()*each/world.Size()])
		require.NoError(t, err)
		slices.Sort(splitters)
		counts := make([]int, world.Size())
		for _, v := range mine {
			bucket, _ := slices.BinarySearch(splitters[1:], v)
			counts[bucket]++
		}
		mine = exchange(t, world, mine, counts)
		slices.Sort(mine)

		first := 0
		require.NoError(t, world.Exscan(mpi.Ptr(&first), mpi.Ptr(new(len(mine))), mpi.Sum))
		slices.Sort(all)
		require.Equal(t, all[first:][:len(mine)], mine)
		total, err := mpi.AllreduceValue(world, len(mine), mpi.Sum)
		require.NoError(t, err)
		require.Len(t, all, total)
	})
}

func TestBreadthFirstSearch(t *testing.T) {
	const vertices = 997
	neighbours := func(v int) []int { return []int{(3*v + 1) % vertices, v / 2} }
	want := map[int]int{0: 0}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		for _, w := range neighbours(queue[0]) {
			if _, seen := want[w]; !seen {
				want[w], queue = want[queue[0]]+1, append(queue, w)
			}
		}
	}

	onSomeFabrics(t, func(t *testing.T, world *mpi.Comm) {
		owner := func(v int) int { return v * world.Size() / vertices }
		depths, reached := map[int]int{}, []int{0}
		for depth, active := 0, true; active; depth++ {
			var next []int
			counts := make([]int, world.Size())
			for _, v := range reached {
				if _, seen := depths[v]; !seen && owner(v) == world.Rank() {
					depths[v], next = depth, append(next, neighbours(v)...)
				}
			}
			slices.Sort(next)
			for _, v := range next {
				counts[owner(v)]++
			}
			reached = exchange(t, world, next, counts)
			var err error
			active, err = mpi.AllreduceValue(world, len(reached) > 0, mpi.LogicalOr)
			require.NoError(t, err)
		}
		for v, depth := range want {
			if owner(v) == world.Rank() {
				require.Equal(t, depth, depths[v], "vertex %d", v)
			}
		}
	})
}
