package collectives

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

func TestDims(t *testing.T) {
	for _, tc := range []struct {
		size        int
		given, want []int
	}{
		{288, []int{0, 0}, []int{18, 16}},
		{49, []int{0, 0}, []int{7, 7}},
		{432, []int{0, 0, 0}, []int{9, 8, 6}},
		{24, []int{0, 3, 0}, []int{4, 3, 2}},
		{7, []int{0, 0, 0}, []int{7, 1, 1}},
		{6, []int{2, 3}, []int{2, 3}},
		{1, nil, nil},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{1 << 30, make([]int, 30), slices.Repeat([]int{2}, 30)},
		{2095133040, make([]int, 15), []int{19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1}},
	} {
		got, err := mpi.Dims(tc.size, tc.given...)
		require.NoError(t, err)
		require.Equal(t, tc.want, got)
	}
	for _, bad := range [][]int{{0, 0}, {-4, 0}, {7, 2, 0}, {6, 2}, {6, -1, 0}, {1 << 40, 0}} {
		_, err := mpi.Dims(bad[0], bad[1:]...)
		require.ErrorIs(t, err, mpi.ErrArg, "%v", bad)
	}
}

func TestDimsIsAsEvenAsAnyGrid(t *testing.T) {
	for size := 1; size <= 500; size++ {
		best := size
		for a := 1; a <= size; a++ {
			for b := 1; b <= a && a*b <= size; b++ {
				if c := size / (a * b); a*b*c == size && c <= b {
					best = min(best, a-c)
				}
			}
		}
		got, err := mpi.Dims(size, 0, 0, 0)
		require.NoError(t, err)
		require.True(t, got[0]*got[1]*got[2] == size && got[0] >= got[1] && got[1] >= got[2], "%d: %v", size, got)
		require.Equal(t, best, got[0]-got[2], "%d: %v", size, got)
	}
}

func TestCart(t *testing.T) {
	testfabric.Run(t, 13, func(t *testing.T, world *mpi.Comm) {
		cart, err := world.CreateCart([]int{2, 3, 2}, []bool{false, true, false})
		require.NoError(t, err)
		if world.Rank() == 12 {
			require.Nil(t, cart)
			require.NoError(t, cart.Free())
			_, err = cart.Coords(0)
			require.ErrorIs(t, err, mpi.ErrArg)
			return
		}
		r := cart.Rank()
		x, y, z := r/6, r/2%3, r%2
		at := func(x, y, z int) int {
			if x < 0 || x > 1 || z < 0 || z > 1 {
				return mpi.ProcNull
			}
			return 6*x + 2*((y+300)%3) + z
		}
		require.Equal(t, []int{2, 3, 2}, cart.Dims())
		coords, err := cart.Coords(r)
		require.NoError(t, err)
		require.Equal(t, []int{x, y, z}, coords)
		rank, err := cart.RankAt(x, y-30, z)
		require.NoError(t, err)
		require.Equal(t, r, rank)

		for steps := -4; steps <= 4; steps++ {
			for dim, d := range [][3]int{{steps, 0, 0}, {0, steps, 0}, {0, 0, steps}} {
				from, to, err := cart.Shift(dim, steps)
				require.NoError(t, err)
				require.Equal(t, [2]int{at(x-d[0], y-d[1], z-d[2]), at(x+d[0], y+d[1], z+d[2])}, [2]int{from, to})
			}
		}
		sources, _ := cart.Neighbors()
		require.Equal(t, []int{at(x-1, y, z), at(x+1, y, z), at(x, y-1, z), at(x, y+1, z), at(x, y, z-1), at(x, y, z+1)}, sources)

		plane, err := cart.Sub(false, true, true)
		require.NoError(t, err)
		require.Equal(t, []int{3, 2}, plane.Dims())
		line, err := plane.Sub(true, false)
		require.NoError(t, err)
		requireMembers(t, world, line.Comm, []int{at(x, 0, z), at(x, 1, z), at(x, 2, z)})
		point, err := cart.Sub(false, false, false)
		require.NoError(t, err)
		requireMembers(t, world, point.Comm, []int{r})

		_, edge := cart.RankAt(2, 0, 0)
		_, few := cart.RankAt(0, 0)
		_, _, dim := cart.Shift(3, 1)
		_, keep := cart.Sub(true)
		for _, err := range []error{edge, few, dim, keep} {
			require.ErrorIs(t, err, mpi.ErrArg)
		}
		_, err = cart.Coords(12)
		require.ErrorIs(t, err, mpi.ErrRank)
	})
}

func TestBadTopologies(t *testing.T) {
	testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, dims := range [][]int{{3}, {0, 2}, {math.MaxInt, math.MaxInt}} {
			_, err := world.CreateCart(dims, nil)
			require.ErrorIs(t, err, mpi.ErrArg)
		}
		_, err := world.CreateCart([]int{2}, []bool{true, true})
		require.ErrorIs(t, err, mpi.ErrArg)
		_, err = world.CreateCart([]int{2}, []bool{world.Rank() == 0})
		require.ErrorIs(t, err, mpi.ErrMismatch)

		_, err = world.CreateGraph([]int{2}, nil)
		require.ErrorIs(t, err, mpi.ErrRank)
		_, err = world.CreateGraph([]int{0}, []int{0})
		require.ErrorIs(t, err, mpi.ErrMismatch, "rank 1 sends to 0, and 0 does not receive from it")

		ring, err := world.CreateCart([]int{2}, []bool{true})
		require.NoError(t, err)
		three := mpi.Slice(make([]int, 3))
		require.ErrorContains(t, ring.NeighborAlltoall(three, three), "the 3 elements of dst do not divide among 2 neighbours")
		_, err = ring.IneighborAlltoallv(three.Split(1, 2), three.Split(3)).Wait()
		require.ErrorContains(t, err, "src has 1 Buffers for 2 neighbours")
	})
}

func TestOneRankAsBothNeighbours(t *testing.T) {
	testfabric.Each(t, 2, func(t *testing.T, world *mpi.Comm) {
		cart, err := world.CreateCart([]int{2, 1}, []bool{true, true})
		require.NoError(t, err)
		parts := func(b mpi.Buffer) []mpi.Buffer { return b.Split(1, 1, 1, 1) }
		for i, exchange := range []func(dst, src mpi.Buffer) error{
			cart.NeighborAlltoall,
			func(dst, src mpi.Buffer) error { return mpi.WaitAll(cart.IneighborAlltoall(dst, src)) },
			func(dst, src mpi.Buffer) error { return cart.NeighborAlltoallv(parts(dst), parts(src)) },
			func(dst, src mpi.Buffer) error { return mpi.WaitAll(cart.IneighborAlltoallv(parts(dst), parts(src))) },
		} {
			r := world.Rank()
			src, dst := []int{10 * r, 10*r + 1, 10*r + 2, 10*r + 3}, make([]int, 4)
			want := [][]int{{11, 10, 3, 2}, {1, 0, 13, 12}}[r]
			require.NoError(t, exchange(mpi.Slice(dst), mpi.Slice(src)))
			require.Equal(t, want, dst, "form %d", i)
			require.NoError(t, exchange(mpi.Slice(src), mpi.Slice(src)))
			require.Equal(t, want, src, "form %d, in place", i)
		}
	})
}

func TestGraph(t *testing.T) {
	sources := [][]int{{2, 1, 2}, {mpi.ProcNull, 1}, {}}
	dests := [][]int{{}, {0, 1}, {0, mpi.ProcNull, 0}}
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		r := world.Rank()
		g, err := world.CreateGraph(sources[r], dests[r])
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, g.Free()) })
		gotSources, gotDests := g.Neighbors()
		require.Equal(t, [][]int{sources[r], dests[r]}, [][]int{gotSources, gotDests})

		got := slices.Repeat([]int{-1}, len(sources[r]))
		require.NoError(t, mpi.WaitAll(g.IneighborAllgather(mpi.Slice(got), mpi.Ptr(new(100+r)))))
		require.Equal(t, [][]int{{102, 101, 102}, {-1, 101}, {}}[r], got)
		require.NoError(t, g.NeighborAllgather(mpi.Slice(got), mpi.Ptr(new(200+r))))
		require.Equal(t, [][]int{{202, 201, 202}, {-1, 201}, {}}[r], got)
		require.NoError(t, g.NeighborAlltoall(mpi.Slice(got), mpi.Slice([]int{10 * r, 10*r + 1, 10*r + 2}[:len(dests[r])])))
		require.Equal(t, [][]int{{20, 10, 22}, {-1, 11}, {}}[r], got)
	})
}

// Each cell holds its own place in the whole periodic grid, so each halo cell shows where it came from.
func TestHaloExchangeInThreeDimensions(t *testing.T) {
	const n, side = 4, 4 + 2
	testfabric.On(t, testenv.First(1, testfabric.Named("vader", "vader+tcp")...), 6, func(t *testing.T, world *mpi.Comm) {
		dims, err := mpi.Dims(world.Size(), 0, 0, 0)
		require.NoError(t, err)
		cart, err := world.CreateCart(dims, []bool{true, true, true})
		require.NoError(t, err)
		coords, _ := cart.Coords(cart.Rank())

		got, want := make([][3]int, side*side*side), make([][3]int, side*side*side)
		for i := range got {
			var place [3]int
			outside := 0
			for dim, local := range []int{i / side / side, i / side % side, i % side} {
				place[dim] = 1 + (coords[dim]*n+local-1+dims[dim]*n)%(dims[dim]*n)
				if local == 0 || local == side-1 {
					outside++
				}
			}
			if outside <= 1 {
				want[i] = place
			}
			if outside == 0 {
				got[i] = place
			}
		}
		face := func(dim, at int) mpi.Buffer {
			sizes, starts := []int{n, n, n}, []int{1, 1, 1}
			sizes[dim], starts[dim] = 1, at
			return datatype.View(got, 0, 1, datatype.Subarray([]int{side, side, side}, sizes, starts, datatype.RowMajor, datatype.Of[[3]int]()))
		}
		var halos, edges []mpi.Buffer
		for dim := range dims {
			halos, edges = append(halos, face(dim, 0), face(dim, n+1)), append(edges, face(dim, 1), face(dim, n))
		}
		// Over so many calls, what it takes to make the connections rounds to nothing.
		allocations := testing.AllocsPerRun(1000, func() { err = cart.NeighborAlltoallv(halos, edges) })
		require.NoError(t, err)
		require.Equal(t, want, got)
		if !race.Enabled {
			require.Zero(t, allocations)
		}
	})
}
