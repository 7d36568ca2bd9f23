package colltest

import (
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/datatype"
	"github.com/starling-mpi/starling/mpi"
)

// knownCases are inputs that other MPI libraries have got wrong. Each runs in every Plan that has its
// collective, on its numbers of ranks.
var knownCases = []struct {
	collective string
	ranks      []int
	large      bool
	run        func(tester, *mpi.Comm)
}{
	{"allgather", []int{3}, false, allgatherBackwards},
	{"gather", []int{3}, false, gatherBackwards},
	{"allreduce", []int{3}, false, allreduceBackwards},
	{"allreduce", []int{5}, false, allreduceDigits},
	{"reduce", []int{5}, false, reduceDigits},
	{"scan", []int{5}, false, scanDigits},
	{"allreduce", []int{5}, true, allreduceManyDigits},
	{"bcast", []int{4}, true, bcastAcrossTypes},
	{"bcast", []int{3, 6, 7}, false, func(t tester, world *mpi.Comm) { bcastOddSizes(t, world, 1, 5) }},
	{"bcast", []int{3, 6, 7}, true, func(t tester, world *mpi.Comm) { bcastOddSizes(t, world, 1_000_003) }},
	{"allreduce", []int{2}, false, sumsWrap},
	{"allreduce", []int{6}, false, sumHasSameBits},
	{"allreduce", []int{4}, false, dupsAmongNonBlockingCalls},
}

var backwards = datatype.Resized(0, -4, datatype.Of[int32]())

func tensAndOnes(world *mpi.Comm) mpi.Buffer {
	return mpi.Slice([]int32{10 * int32(world.Rank()), 10*int32(world.Rank()) + 1})
}

func allgatherBackwards(t tester, world *mpi.Comm) {
	got := make([]int32, 6)
	require.NoError(t, world.Allgather(datatype.View(got, 5, 6, backwards), tensAndOnes(world)))
	require.Equal(t, []int32{21, 20, 11, 10, 1, 0}, got)
}

func gatherBackwards(t tester, world *mpi.Comm) {
	for root := range world.Size() {
		got := make([]int32, 6)
		require.NoError(t, world.Gather(datatype.View(got, 5, 6, backwards), tensAndOnes(world), root))
		if world.Rank() == root {
			require.Equal(t, []int32{21, 20, 11, 10, 1, 0}, got)
		}
	}
}

func allreduceBackwards(t tester, world *mpi.Comm) {
	r := int32(world.Rank())
	mine, got := []int32{r, 10 * r, 100 * r}, make([]int32, 3)
	sum := mpi.NewOp(func(a, b int32) int32 { return a + b })
	require.NoError(t, world.Allreduce(datatype.View(got, 2, 3, backwards), datatype.View(mine, 2, 3, backwards), sum))
	require.Equal(t, []int32{3, 30, 300}, got)
}

// digits is a number, and the power of ten that makes room for it.
type digits = [2]int64

var appendDigits = mpi.NewOp(func(a, b digits) digits { return digits{a[0] * b[0], a[1]*b[0] + b[1]} })

// eachDigitsCall calls reduce in both manners, with the pair at its origin and 64 bytes below it.
func eachDigitsCall(t tester, world *mpi.Comm, want digits,
	blocking func(dst, src mpi.Buffer) error, nonBlocking func(dst, src mpi.Buffer) mpi.Request) {
	waited := func(dst, src mpi.Buffer) error { return mpi.WaitAll(nonBlocking(dst, src)) }
	for _, reduce := range []func(dst, src mpi.Buffer) error{blocking, waited} {
		for _, below := range []int{0, 64} {
			pair := datatype.Hindexed([]int{1}, []int{-below}, datatype.Of[digits]())
			mine, got := digits{10, int64(world.Rank() + 1)}, digits{}
			require.NoError(t, reduce(datatype.View(got[:], below/8, 1, pair), datatype.View(mine[:], below/8, 1, pair)))
			require.Equal(t, want, got)
		}
	}
}

func allreduceDigits(t tester, world *mpi.Comm) {
	eachDigitsCall(t, world, digits{100000, 12345},
		func(dst, src mpi.Buffer) error { return world.Allreduce(dst, src, appendDigits) },
		func(dst, src mpi.Buffer) mpi.Request { return world.Iallreduce(dst, src, appendDigits) })
}

func reduceDigits(t tester, world *mpi.Comm) {
	for root := range world.Size() {
		var want digits
		if world.Rank() == root {
			want = digits{100000, 12345}
		}
		eachDigitsCall(t, world, want,
			func(dst, src mpi.Buffer) error { return world.Reduce(dst, src, appendDigits, root) },
			func(dst, src mpi.Buffer) mpi.Request { return world.Ireduce(dst, src, appendDigits, root) })
	}
}

func scanDigits(t tester, world *mpi.Comm) {
	want := []digits{{10, 1}, {100, 12}, {1000, 123}, {10000, 1234}, {100000, 12345}}
	eachDigitsCall(t, world, want[world.Rank()],
		func(dst, src mpi.Buffer) error { return world.Scan(dst, src, appendDigits) },
		func(dst, src mpi.Buffer) mpi.Request { return world.Iscan(dst, src, appendDigits) })
}

func allreduceManyDigits(t tester, world *mpi.Comm) {
	mine, got := slices.Repeat([]digits{{10, int64(world.Rank() + 1)}}, 100_000), make([]digits, 100_000)
	require.NoError(t, world.Allreduce(mpi.Slice(got), mpi.Slice(mine), appendDigits))
	require.Equal(t, []digits{{100000, 12345}}, slices.Compact(got))
}

// The root has one element and the others 100000, so only packed bytes give cuts that all agree on.
func bcastAcrossTypes(t tester, world *mpi.Comm) {
	const values = 300_000
	element := datatype.Of[int32]()
	if world.Rank() == 0 {
		all := make([]int32, values)
		for i := range all {
			all[i] = int32(i)
		}
		require.NoError(t, world.Bcast(datatype.View(all, 0, 1, datatype.Contiguous(values, element)), 0))
		return
	}
	got := slices.Repeat([]int32{-1}, values/3*5)
	want := slices.Clone(got)
	for i := range values {
		want[i/3*5+i%3*2] = int32(i)
	}
	require.NoError(t, world.Bcast(datatype.View(got, 0, values/3, datatype.Vector(3, 1, 2, element)), 0))
	require.True(t, slices.Equal(want, got))
}

func bcastOddSizes(t tester, world *mpi.Comm, sizes ...int) {
	pattern := make([]byte, 251)
	for i := range pattern {
		pattern[i] = byte(i + 1)
	}
	for _, size := range sizes {
		stream, got := slices.Repeat(pattern, size/251+2), make([]byte, size+64)
		for root := range world.Size() {
			clear(got)
			if world.Rank() == root {
				copy(got[:size], stream[root:])
			}
			require.NoError(t, world.Bcast(mpi.Slice(got[:size]), root))
			require.True(t, string(stream[root:root+size]) == string(got[:size]), "%d bytes from root %d", size, root)
			require.Equal(t, make([]byte, 64), got[size:])
		}
	}
}

func sumsWrap(t tester, world *mpi.Comm) {
	small, wide := slices.Repeat([]int8{100}, 131), slices.Repeat([]int16{30000}, 131)
	require.NoError(t, world.Allreduce(mpi.Slice(small), mpi.Slice(small), mpi.Sum))
	require.NoError(t, world.Allreduce(mpi.Slice(wide), mpi.Slice(wide), mpi.Sum))
	require.Equal(t, slices.Repeat([]int8{-56}, 131), small)
	require.Equal(t, slices.Repeat([]int16{-5536}, 131), wide)
}

// This sum depends on the order of its additions, which must not depend on the rank or on timing.
func sumHasSameBits(t tester, world *mpi.Comm) {
	var results []uint64
	for range 20 {
		sum, err := mpi.AllreduceValue(world, []float64{1e16, 1, -1e16, 1, 1e-3, 3}[world.Rank()], mpi.Sum)
		require.NoError(t, err)
		all, err := mpi.AllgatherValue(world, math.Float64bits(sum))
		require.NoError(t, err)
		results = append(results, all...)
	}
	require.Len(t, slices.Compact(results), 1)
}

func dupsAmongNonBlockingCalls(t tester, world *mpi.Comm) {
	value, rank, sum := 0, world.Rank(), 0
	if rank == 2 {
		value = 7
	}
	requests := []mpi.Request{world.Ibarrier()}
	first, err := world.Dup()
	require.NoError(t, err)
	requests = append(requests, world.Ibcast(mpi.Ptr(&value), 2))
	second, err := world.Dup()
	require.NoError(t, err)
	requests = append(requests, world.Iallreduce(mpi.Ptr(&sum), mpi.Ptr(&rank), mpi.Sum))
	if rank%2 == 1 {
		slices.Reverse(requests)
	}
	for _, r := range requests {
		_, err := r.Wait()
		require.NoError(t, err)
	}
	require.Equal(t, []int{7, 6}, []int{value, sum})

	// Ranks start the two in opposite orders, and free them while they run.
	comms, sums := []*mpi.Comm{first, second}, []int{1, 100}
	for _, i := range []int{rank % 2, 1 - rank%2} {
		requests = append(requests, comms[i].Iallreduce(mpi.Ptr(&sums[i]), mpi.Ptr(&sums[i]), mpi.Sum))
		require.NoError(t, comms[i].Free())
		require.ErrorIs(t, mpi.WaitAll(comms[i].Ibarrier()), mpi.ErrClosed)
	}
	require.NoError(t, mpi.WaitAll(requests...))
	require.Equal(t, []int{4, 400}, sums)
	require.ErrorIs(t, first.Barrier(), mpi.ErrClosed)
}
