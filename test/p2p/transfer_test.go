package p2p

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// limitSizes returns sizes on both sides of every protocol limit. Each limit is a power of two, less
// one of the headers, or one of PSM2's.
func limitSizes() []int {
	limits := []int{16_000, 64_000, 1 << 20, testenv.Pick(1<<20, 4<<20)}
	for size := 64; size <= 256<<10; size *= 2 {
		limits = append(limits, size, size-16, size-24, size-40, size-48, size-64)
	}
	var sizes []int
	for _, limit := range limits {
		sizes = append(sizes, max(limit-1, 0), limit, limit+1)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func checkEverySize(t *testing.T, world *mpi.Comm) {
	for i, n := range limitSizes() {
		for _, isend := range []func(mpi.Buffer, int, int) mpi.Request{world.Isend, world.Issend} {
			if world.Rank() == 0 { // The message comes first.
				r := isend(mpi.Slice(payload(i, n)), 1, i)
				meet(t, world)
				require.NoError(t, mpi.WaitAll(r))
			} else {
				meet(t, world)
				require.Equal(t, mpi.Status{Source: 0, Tag: i, Bytes: n, Count: n}, expect(t, world, i, n, 0, i))
			}
		}
		if world.Rank() == 0 { // The receive comes first.
			got := make([]byte, n)
			r := world.Irecv(mpi.Slice(got), 1, i)
			meet(t, world)
			require.NoError(t, mpi.WaitAll(r))
			requirePayload(t, i+1, n, got)
		} else {
			meet(t, world)
			send(t, world, i+1, n, 0, i)
		}
	}
}

func TestEveryWayOfVader(t *testing.T) {
	for _, way := range testenv.OneOf(t, "pipelined", "read", "split") {
		t.Run(way, func(t *testing.T) {
			testfabric.On(t, testfabric.Named("vader"), 2, checkEverySize,
				mpi.WithParam("btl_vader_large_messages", way), mpi.WithParam("btl_sm_eager_limit", "1k"))
		})
	}
}

func TestAllPairs(t *testing.T) {
	testfabric.Each(t, 5, func(t *testing.T, world *mpi.Comm) {
		for _, n := range []int{0, small, 300_000} {
			var sends []mpi.Request
			for to := range world.Size() {
				sends = append(sends, world.Isend(mpi.Slice(payload(10*world.Rank()+to, n)), to, 0))
			}
			for from := range world.Size() {
				expect(t, world, 10*from+world.Rank(), n, from, 0)
			}
			require.NoError(t, mpi.WaitAll(sends...))
		}
	})
}

func checkDerivedTypes(t *testing.T, world *mpi.Comm) {
	int32s := datatype.Of[int32]()
	numbers := make([]int32, 30)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	cases := []struct {
		name          string
		t             *datatype.Type
		origin, count int
		want          []int32
	}{
		{"negative stride", datatype.Vector(5, 1, -2, int32s), 8, 1, []int32{8, 6, 4, 2, 0}},
		{"empty blocks", datatype.Indexed([]int{0, 2, 0}, []int{-5, 3, 40}, int32s), 0, 1, []int32{3, 4}},
		{"only empty blocks", datatype.Indexed([]int{0, 0, 0}, []int{-5, 3, 40}, int32s), 0, 1, nil},
		{"subarray", datatype.Subarray([]int{5, 6}, []int{2, 3}, []int{2, 1}, datatype.RowMajor, int32s), 0, 1, []int32{13, 14, 15, 19, 20, 21}},
		{"overlapping elements", datatype.Resized(0, 4, datatype.Contiguous(3, int32s)), 0, 3, []int32{0, 1, 2, 1, 2, 3, 2, 3, 4}},
		{"negative extent", datatype.Resized(0, -8, int32s), 4, 3, []int32{4, 2, 0}},
	}
	for _, tc := range cases {
		for _, peer := range []int{world.Rank(), 1 - world.Rank()} {
			r := world.Isend(datatype.View(numbers, tc.origin, tc.count, tc.t), peer, 0)
			got, _, err := mpi.RecvAppend[int32](world, nil, peer, 0)
			require.NoError(t, err)
			require.Equal(t, tc.want, got, tc.name)
			require.NoError(t, mpi.WaitAll(r))
		}
	}
}

// Seven-byte blocks make every fragment end inside one.
func checkStridedOnEitherSide(t *testing.T, world *mpi.Comm) {
	const block = 7
	layout := func(blocks, stride int, memory []byte) mpi.Buffer {
		return datatype.View(memory, 0, 1, datatype.Vector(blocks, block, stride, datatype.Of[byte]()))
	}
	spread := func(data []byte, stride int) []byte {
		var memory []byte
		for piece := range slices.Chunk(data, block) {
			memory = append(append(memory, piece...), make([]byte, stride-block)...)
		}
		return memory
	}
	for _, blocks := range []int{1, 500, 60_000} {
		for _, strides := range [][2]int{{9, block}, {block, 11}, {9, 11}} {
			stride := strides[world.Rank()]
			want := spread(payload(blocks, blocks*block), stride)
			if world.Rank() == 0 {
				require.NoError(t, world.Send(layout(blocks, stride, want), 1, 0))
				continue
			}
			got := make([]byte, len(want))
			status, err := world.Recv(layout(blocks, stride, got), 0, 0)
			require.NoError(t, err)
			require.Equal(t, 1, status.Count)
			require.True(t, bytes.Equal(want, got), "%d blocks, strides %v", blocks, strides)
		}
	}
}

func TestOver4GiB(t *testing.T) {
	if !testenv.Long() || race.Enabled {
		t.Skip("takes 8 GiB: set STARLING_TEST_LONG, without -race")
	}
	const size = 1<<32 + 4096
	testfabric.On(t, testfabric.Named("vader", "tcp", "ucx"), 2, func(t *testing.T, world *mpi.Comm) {
		if world.Rank() == 0 {
			send(t, world, 0, size, 1, 0)
			return
		}
		got := make([]byte, size)
		status, err := world.Recv(mpi.Slice(got), 0, 0)
		require.NoError(t, err)
		require.Equal(t, 4294971392, status.Count)
		want := payload(0, 251<<12)
		for i, piece := range slices.Collect(slices.Chunk(got, len(want))) {
			require.True(t, bytes.Equal(want[:len(piece)], piece), "piece %d", i)
		}
	})
}

func checkTruncation(t *testing.T, world *mpi.Comm) {
	finishes := []func(*mpi.Comm, mpi.Buffer) (mpi.Status, error){
		func(c *mpi.Comm, b mpi.Buffer) (mpi.Status, error) { return c.Recv(b, 0, 7) },
		func(c *mpi.Comm, b mpi.Buffer) (mpi.Status, error) { return c.Irecv(b, 0, 7).Wait() },
		func(c *mpi.Comm, b mpi.Buffer) (mpi.Status, error) {
			_, status, err := mpi.WaitAny(c.Irecv(b, mpi.AnySource, 7))
			return status, err
		},
	}
	for _, finish := range finishes {
		for _, n := range []int{small, large} {
			if world.Rank() == 0 {
				send(t, world, 1, n, 1, 7)
				send(t, world, 2, n, 1, 7)
				continue
			}
			got := slices.Repeat([]int32{-1}, 12)
			status, err := finish(world, mpi.Slice(got[:4]))
			require.ErrorIs(t, err, mpi.ErrTruncated)
			require.Regexp(t, `^mpi: rank 1: \w+ from \w+, tag 7: message truncated: (40|1048576) bytes for a buffer of 16; make dst longer`, err.Error())
			require.Equal(t, [2]int{0, 7}, [2]int{status.Source, status.Tag})
			require.Equal(t, slices.Repeat([]int32{-1}, 8), got[4:])
			expect(t, world, 2, n, 0, 7)
		}
	}
}

func checkEmptyMessagesToSelf(t *testing.T, world *mpi.Comm) {
	nothing := datatype.View[int32](nil, 0, 1, datatype.Contiguous(0, datatype.Of[int32]()))
	for _, b := range []mpi.Buffer{mpi.Slice[int32](nil), nothing, {}} {
		status, err := world.Sendrecv(b, world.Rank(), 2, b, world.Rank(), 2)
		require.NoError(t, err)
		require.Equal(t, mpi.Status{Source: world.Rank(), Tag: 2}, status)
	}
}

func TestSendrecvOverlapping(t *testing.T) {
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		next, previous := (world.Rank()+1)%3, (world.Rank()+2)%3
		for _, n := range []int{small, large} {
			for _, shift := range []int{0, 5} {
				memory := payload(world.Rank(), n+shift)
				status, err := world.Sendrecv(mpi.Slice(memory[shift:]), previous, 1, mpi.Slice(memory[:n]), next, 1)
				require.NoError(t, err)
				require.Equal(t, mpi.Status{Source: previous, Tag: 1, Bytes: n, Count: n}, status)
				requirePayload(t, previous, n, memory[shift:])
			}
		}
	})
}
