package files

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/cast"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpiio"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// These are cases that established libraries have got wrong.

var int32s = datatype.Of[int32]()

func TestCollectiveReadAcrossTheEnd(t *testing.T) {
	name := fileOf(t, cast.Bytes([]int32{100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112}))
	want := [][]int32{{100, 101, 102, 103, 104}, {105, 106, 107, 108, 109}, {110, 111, 112, -1, -1}, {-1, -1, -1, -1, -1}}
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		r, got := world.Rank(), slices.Repeat([]int32{-1}, 5)
		n, err := open(t, world, name, os.O_RDONLY).ReadViewAll(mpi.Slice(got), int64(20*r), nil)
		require.Equal(t, []error{nil, nil, io.EOF, io.EOF}[r], err)
		require.Equal(t, 4*[]int{5, 5, 3, 0}[r], n)
		require.Equal(t, want[r], got)
	})
}

func TestCollectiveWriteWithAnEmptyView(t *testing.T) {
	name := fileOf(t, nil)
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		at, data := [][]int{{0, 2, 5}, {}, {1, 3, 4}}[world.Rank()], [][]int32{{1, 2, 3}, nil, {21, 22, 23}}[world.Rank()]
		layout := datatype.Indexed(slices.Repeat([]int{1}, len(at)), at, int32s)
		require.NoError(t, open(t, world, name, os.O_WRONLY).WriteViewAll(mpi.Slice(data), 0, layout))
	})
	require.Equal(t, cast.Bytes([]int32{1, 21, 2, 22, 23, 3}), contentOf(t, name))
}

func TestAppendInRankOrder(t *testing.T) {
	name := fileOf(t, cast.Bytes([]int32{7, 8, 9}))
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		f := open(t, world, name, os.O_WRONLY|os.O_APPEND)
		requireSize(t, f, 12)
		require.NoError(t, f.Append(mpi.Slice([][]int32{{1, 2}, nil, {21}}[world.Rank()])))
		requireSize(t, f, 24)
		require.NoError(t, f.Sync())
	})
	require.Equal(t, cast.Bytes([]int32{7, 8, 9, 1, 2, 21}), contentOf(t, name))
}

func requireSize(t *testing.T, f *mpiio.File, want int64) {
	t.Helper()
	size, err := f.Size()
	require.NoError(t, err)
	require.Equal(t, want, size)
}

func TestLastElementsOfAView(t *testing.T) {
	name := fileOf(t, nil)
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		f, got := open(t, world, name, os.O_RDWR), make([]int32, 3)
		require.NoError(t, f.WriteView(mpi.Slice([]int32{5, 6}), 9_000_004-8, nil))
		requireSize(t, f, 9_000_004)
		n, err := f.ReadView(mpi.Slice(got), 4+4*2_249_998, int32s)
		require.Equal(t, []any{8, io.EOF, []int32{5, 6, 0}}, []any{n, err, got})
	})
}

func TestWritesAround2GiB(t *testing.T) {
	if testenv.NeedLong(t, "writes a file of 2 GiB"); race.Enabled {
		t.Skip("the race detector would need too much memory")
	}
	name, data := fileOf(t, nil), make([]byte, 1<<31+1000) // Pages that are only read cost no memory.
	for _, size := range []int{1<<31 - 1000, 1<<31 + 1000} {
		copy(data[size-4:], "last")
		testfabric.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			f, mine := open(t, world, name, os.O_RDWR), data[:size*world.Rank()]
			check := func() {
				requireSize(t, f, int64(size))
				last := make([]byte, 4)
				require.NoError(t, errorOf(f.ReadAt(last, int64(size-4))))
				require.Equal(t, "last", string(last))
				require.NoError(t, f.Truncate(1<<31-2000)) // Filling the cache again would take seconds.
			}
			n, err := f.WriteAt(mine, 0)
			require.NoError(t, err)
			require.Equal(t, len(mine), n)
			require.NoError(t, world.Barrier())
			check()
			require.NoError(t, f.WriteViewAll(mpi.Slice(mine), 0, nil))
			check()
		})
	}
}

// packDarray also requires the bounds of the whole array.
func packDarray(t *testing.T, array []int32, part *datatype.Type) (packed []int32) {
	lb, extent := part.Extent()
	require.Equal(t, []int{0, 4 * len(array)}, []int{lb, extent}, part.String())
	data, err := datatype.Pack(nil, datatype.View(array, 0, 1, part))
	require.NoError(t, err)
	return append(packed, cast.Slice[int32](data)...)
}

func TestDarray(t *testing.T) {
	array := []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19}
	for rank, want := range [][]int32{{0, 1, 4, 5, 16, 17}, {2, 3, 6, 7, 18, 19}, nil, {8, 9, 12, 13}, {10, 11, 14, 15}, nil} {
		require.Equal(t, want, packDarray(t, array, datatype.Darray([]int{5, 4}, []int{2, 0}, []int{2, 3}, rank, datatype.RowMajor, int32s)))
	}
	one := []int{1}
	require.Equal(t, array, packDarray(t, array, datatype.Darray([]int{20}, []int{math.MaxInt}, []int{math.MaxInt}, 0, datatype.RowMajor, int32s)))
	for why, bad := range map[string]*datatype.Type{
		"one of each":   datatype.Darray(one, nil, one, 0, datatype.RowMajor, int32s),
		"no dimensions": datatype.Darray(nil, nil, nil, 0, datatype.RowMajor, int32s),
		"neither":       datatype.Darray(one, one, one, 0, 2, int32s),
		"1 or more":     datatype.Darray(one, one, []int{0}, 0, datatype.RowMajor, int32s),
		"no rank 1":     datatype.Darray(one, one, one, 1, datatype.RowMajor, int32s),
		"is nil":        datatype.Darray(one, one, one, 0, datatype.RowMajor, nil),
		"overflows":     datatype.Darray([]int{math.MaxInt}, one, one, 0, datatype.RowMajor, int32s),
	} {
		require.ErrorContains(t, bad.Err(), why)
	}
}

// The layout has 10^9 pieces, and those that are used lie 1 GiB apart. Visiting each piece or each stripe would take hours.
func TestSparseViews(t *testing.T) {
	name, layout := filepath.Join(t.TempDir(), "data"), datatype.Hvector(1e9, 1, 1<<30, int32s)
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		f, at := open(t, world, name, os.O_RDWR|os.O_CREATE), int64(4*world.Rank())
		data, got := []int32{1, 2, 3, 4, int32(world.Rank())}, make([]int32, 5)
		require.NoError(t, f.WriteViewAll(mpi.Slice(data), at, layout))
		requireSize(t, f, 4<<30+8)
		require.NoError(t, errorOf(f.ReadViewAll(mpi.Slice(got), at, layout)))
		require.Equal(t, data, got)
	}, aggregation(1, 8)...)
}

// All ranks read the same bytes in the end, which an aggregator must not hold once for each.
func TestMemoryIsBounded(t *testing.T) {
	const size, ranks = 4 << 20, 4
	testfabric.RunProcs(t, ranks, func(t *testing.T, world *mpi.Comm) {
		f := open(t, world, filepath.Join(sharedFolder(t, world), "data"), os.O_RDWR|os.O_CREATE)
		memory := bytes.Repeat([]byte{1}, 2*size)
		spread := datatype.View(memory, 0, 1, datatype.Vector(size/64, 64, 128, datatype.Of[byte]()))
		_, layout := dealtBytes(0, ranks, 32, 0)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, f.WriteViewAll(spread, int64(32*world.Rank()), layout))
		require.NoError(t, errorOf(f.ReadView(spread, 0, layout)))
		require.NoError(t, errorOf(f.ReadViewAll(spread, 0, layout)))
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/2))
	}, aggregation(2, 64<<10)...)
}
