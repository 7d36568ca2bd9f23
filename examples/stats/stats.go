// Package stats summarises numbers that are spread over the ranks of a communicator.
//
// It is here for its test, which shows how package mpitest runs parallel code under plain go test:
//
//	go test -v ./examples/stats
package stats

import "github.com/starling-mpi/starling/mpi"

// A Summary describes some numbers. The zero Summary describes none.
type Summary struct {
	Count          int
	Mean, Variance float64
}

var mergeOp = mpi.NewOp(merge).Commutative()

// Summarize returns the Summary of the values of all ranks. All ranks call it.
func Summarize(c *mpi.Comm, values []float64) (Summary, error) {
	var mine Summary
	for _, v := range values {
		mine = merge(mine, Summary{Count: 1, Mean: v})
	}
	return mpi.AllreduceValue(c, mine, mergeOp)
}

// merge needs no sum of squares, in which a large mean would drown a small variance.
func merge(a, b Summary) Summary {
	count := a.Count + b.Count
	if count == 0 {
		return Summary{}
	}
	weight, gap := float64(b.Count)/float64(count), b.Mean-a.Mean
	return Summary{
		Count:    count,
		Mean:     a.Mean + weight*gap,
		Variance: (1-weight)*a.Variance + weight*b.Variance + weight*(1-weight)*gap*gap,
	}
}
