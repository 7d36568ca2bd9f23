package mpi_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/internal/core/exact"
	"github.com/starling-mpi/starling/internal/sys/race"
	"github.com/starling-mpi/starling/internal/testkit/testfabric"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// hardSums returns lists of finite terms, short and long: random bits, like sizes, and what cancels but for a rest.
func hardSums[T float32 | float64](fromBits func(uint64) T, precision int, largest, least T) (sums [][]T) {
	random := rand.New(rand.NewPCG(3, 4))
	ulp := T(math.Ldexp(1, 1-precision))
	for _, terms := range [][]T{
		{}, {1, -1}, {1, ulp / 2}, {1 + ulp, ulp / 2}, {1, ulp / 2, least}, {1 + ulp, ulp / 2, -least}, {-1, ulp / 4}, {-1, ulp / 4, least},
		{largest, largest}, {-largest, -largest, largest}, {largest, largest * (ulp / 4)}, {largest, largest * (ulp / 2)}, {least, least, 0},
	} {
		sums = append(sums, terms, slices.Repeat(terms, 16384))
	}
	// Ties and near ties lie at every place in a digit, with either sign, and with a rest that is far below.
	for shift := range 66 {
		one := T(math.Ldexp(float64(1-shift%2*2), shift/2))
		for _, rest := range []T{0, least, -least, one * ulp * ulp} {
			sums = append(sums, []T{one, rest, one * ulp / 2}, []T{one + one*ulp, rest, one * ulp / 2}, []T{one, rest, -one * ulp / 4})
		}
		sums = append(sums, slices.Repeat([]T{one * (2 - ulp)}, 1023)) // These fill a word most.
	}
	for _, n := range []int{3, 40, 3000, 20000} {
		var wild, alike, cancelling []T
		for len(wild) < n {
			if v := fromBits(random.Uint64()); v-v == 0 { //nolint:gocritic // true if v is finite
				wild, alike, cancelling = append(wild, v), append(alike, T(random.NormFloat64())), append(cancelling, v, -v)
			}
		}
		cancelling = append(cancelling, least*T(random.IntN(1<<30)), T(random.Float64())*least*(1<<40))
		random.Shuffle(len(cancelling), func(i, j int) { cancelling[i], cancelling[j] = cancelling[j], cancelling[i] })
		sums = append(sums, wild, alike, cancelling)
	}
	return sums
}

func checkExactSums[T float32 | float64](t *testing.T, sums [][]T, round func(*big.Float) (T, big.Accuracy)) {
	var want []T
	for _, terms := range sums {
		sum, term := new(big.Float).SetPrec(2200), new(big.Float)
		for _, v := range terms {
			sum.Add(sum, term.SetFloat64(float64(v)))
		}
		rounded, _ := round(sum)
		want = append(want, rounded)
	}
	for _, ranks := range []int{1, 3} {
		testfabric.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			for i, terms := range sums {
				got, err := mpi.ExactSum(world, terms[len(terms)*world.Rank()/ranks:len(terms)*(world.Rank()+1)/ranks])
				require.NoError(t, err)
				require.Equal(t, fmt.Sprintf("%x", want[i]), fmt.Sprintf("%x", got), "sum %d", i)
			}
		})
	}
}

func TestExactSumEqualsMathBig(t *testing.T) {
	checkExactSums(t, hardSums(math.Float64frombits, 53, math.MaxFloat64, math.SmallestNonzeroFloat64), (*big.Float).Float64)
	fromBits := func(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }
	checkExactSums(t, hardSums(fromBits, 24, math.MaxFloat32, math.SmallestNonzeroFloat32), (*big.Float).Float32)
}

func TestExactSumOfInfinities(t *testing.T) {
	type mass float64
	inf, nan := mass(math.Inf(1)), mass(math.NaN())
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		for _, each := range [][3]mass{{inf, -math.MaxFloat64, inf}, {1, -inf, -inf}, {inf, -inf, nan}, {nan, inf, nan}, {0, nan, nan}, {0, 0, 0}} {
			for _, n := range []int{1, 4096, 4097} { // A bin has room for 4095 infinities.
				got, err := mpi.ExactSum(world, slices.Repeat(each[world.Rank():][:1], n))
				require.NoError(t, err)
				require.Equal(t, fmt.Sprint(each[2]), fmt.Sprint(got))
			}
		}
	})
}

func TestExactSumAllocatesNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector makes pools drop their items")
	}
	testfabric.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		terms := slices.Repeat([]float64{0.1}, 1000)
		require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = mpi.ExactSum(world, terms) }))
	})
}

//go:noinline
func plainSum(terms []float64) (sum float64) {
	for _, term := range terms {
		sum += term
	}
	return sum
}

// BenchmarkExactSum times one rank's work beside a plain loop.
func BenchmarkExactSum(b *testing.B) {
	for _, data := range []struct {
		name string
		n    int
		term func() float64
	}{
		{"normal", 100, rand.NormFloat64}, {"normal", 1000, rand.NormFloat64}, {"normal", 10_000, rand.NormFloat64}, {"normal", 1e6, rand.NormFloat64},
		{"one-exponent", 1e6, func() float64 { return 1 + rand.Float64() }},
		{"half-zeros", 1e6, func() float64 { return max(rand.NormFloat64(), 0) }},
		{"all-exponents", 1e6, func() float64 { return math.Ldexp(rand.NormFloat64(), rand.IntN(2000)-1000) }},
	} {
		terms := make([]float64, data.n)
		for i := range terms {
			terms[i] = data.term()
		}
		b.Run(fmt.Sprintf("%s/%d/plain", data.name, data.n), func(b *testing.B) {
			for b.Loop() {
				plainSum(terms)
			}
		})
		b.Run(fmt.Sprintf("%s/%d/exact", data.name, data.n), func(b *testing.B) {
			for b.Loop() {
				sum := exact.Of(terms)
				exact.Round[float64](sum)
				sum.Free()
			}
		})
	}
}

func TestHalfFloatsInReductionsAndWindows(t *testing.T) {
	testfabric.Each(t, 3, func(t *testing.T, world *mpi.Comm) {
		checkHalves(t, world, mpi.ToFloat16)
		checkHalves(t, world, mpi.ToBFloat16)
	})
}

func checkHalves[T any](t *testing.T, world *mpi.Comm, round func(float32) T) {
	const n = 3 * 1001
	// The values have few digits, so every order of the ranks gives one result.
	of := func(f func(x float32) float32) (s []T) {
		for i := range n {
			s = append(s, round(f(float32(i%4))))
		}
		return s
	}
	mine := of(func(x float32) float32 { return x - float32(world.Rank()) - 0.5 })
	window, err := mpi.AllocWindow[T](world, n)
	require.NoError(t, err)
	for _, each := range []struct {
		op   mpi.Op
		want func(x float32) float32
	}{
		{mpi.Sum, func(x float32) float32 { return 3*x - 4.5 }},
		{mpi.Prod, func(x float32) float32 { return (x - 0.5) * (x - 1.5) * (x - 2.5) }},
		{mpi.Min, func(x float32) float32 { return x - 2.5 }},
		{mpi.Max, func(x float32) float32 { return x - 0.5 }},
	} {
		want, got := of(each.want), make([]T, n)
		require.NoError(t, world.Allreduce(mpi.Slice(got), mpi.Slice(mine), each.op))
		require.Equal(t, want, got)
		require.NoError(t, world.ReduceScatter(mpi.Slice(got[:n/3]), mpi.Slice(mine), nil, each.op))
		require.Equal(t, want[world.Rank()*n/3:][:n/3], got[:n/3])

		copy(window.Local(), mine)
		require.NoError(t, window.Fence())
		for step := 1; step < 3; step++ {
			require.NoError(t, window.Accumulate(mine, (world.Rank()+step)%3, 0, each.op))
		}
		require.NoError(t, window.Fence())
		require.Equal(t, want, window.Local())
	}
	require.NoError(t, window.Free())
}
