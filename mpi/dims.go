package mpi

import (
	"fmt"
	"math"
	"slices"
)

// Dims returns a grid of size ranks. It keeps the dimensions that are given and fills in the zeros,
// largest first, as evenly as can be: Dims(12, 0, 0) is 4 by 3.
func Dims(size int, dims ...int) ([]int, error) {
	fail := func(format string, args ...any) ([]int, error) {
		return nil, &Error{Call: "Dims", Rank: Undefined, Peer: Undefined, Err: fmt.Errorf("%w: %s", ErrArg, fmt.Sprintf(format, args...))}
	}
	if size < 1 || size > math.MaxInt32 {
		return fail("the size is %d, not from 1 to %d", size, math.MaxInt32)
	}
	grid := slices.Clone(dims)
	rest, open := size, 0
	for _, n := range grid {
		switch {
		case n == 0:
			open++
		case n < 0 || rest%n != 0:
			return fail("no grid %v has %d ranks", grid, size)
		default:
			rest /= n
		}
	}
	if open == 0 && rest != 1 {
		return fail("no grid %v has %d ranks; a dimension of 0 is filled in", grid, size)
	}

	factors := evenFactors(rest, open)
	for i := range grid {
		if grid[i] == 0 {
			grid[i], factors = factors[0], factors[1:]
		}
	}
	return grid, nil
}

// evenFactors returns count factors of n, descending, with the least difference between the first
// and the last. Dealing out prime factors greedily would miss that: it makes 288 into 24 by 12.
func evenFactors(n, count int) (best []int) {
	var divisors []int
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	slices.Sort(divisors)
	divisors = slices.Compact(divisors)

	bestSpread := math.MaxInt
	var extend func(factors []int, rest int)
	extend = func(factors []int, rest int) {
		left := count - len(factors)
		if rest == 1 {
			factors = append(factors, slices.Repeat([]int{1}, left)...)
			if count > 0 && factors[0]-factors[count-1] < bestSpread {
				best, bestSpread = slices.Clone(factors), factors[0]-factors[count-1]
			}
			return
		}
		mean := math.Pow(float64(rest), 1/float64(left)) // The next factor is at least this, and the last at most.
		if left == 0 || len(factors) > 0 && factors[0]-int(mean+1e-6) >= bestSpread {
			return
		}
		for _, d := range divisors {
			if rest%d == 0 && float64(d) > mean-1e-6 && d > 1 && (len(factors) == 0 || d <= factors[len(factors)-1]) {
				extend(append(factors, d), rest/d)
			}
		}
	}
	extend(nil, n)
	return best
}
