package main

import (
	"fmt"
	"math"
	"slices"
)

// solve returns this rank's part of the x for which Ax = b. It preconditions with A's diagonal, and
// weighs lengths by it too, so the scale of a row does not matter.
func solve(a *matrix, b []float64, tolerance float64) (x []float64, iterations int, err error) {
	x, r := a.newVector(), slices.Clone(b) // The residual r is b - Ax.
	z, p, ap := a.newVector(), a.newVector(), a.newVector()
	var goal, previous float64

	for limit := 100*a.size + 1000; ; iterations++ {
		for i := range z {
			z[i] = r[i] / a.diagonal[i]
		}
		rz, err := a.dot(r, z)
		if err != nil {
			return nil, 0, err
		}
		if iterations == 0 {
			goal, previous = tolerance*tolerance*rz, rz
		}
		switch {
		case math.IsNaN(rz) || math.IsInf(rz, 0):
			return nil, 0, fmt.Errorf("iteration %d overflows: scale the matrix down", iterations+1)
		case rz <= goal:
			return x, iterations, check(a, x, b, goal)
		case iterations == limit:
			return nil, 0, fmt.Errorf("no answer in %d iterations: the matrix is all but singular; try a larger -tolerance", limit)
		}

		for i := range p {
			p[i] = z[i] + rz/previous*p[i]
		}
		if err := a.multiply(ap, p); err != nil {
			return nil, 0, err
		}
		pap, err := a.dot(p, ap)
		if err != nil {
			return nil, 0, err
		}
		if pap <= 0 {
			return nil, 0, fmt.Errorf("the matrix is not positive definite: iteration %d found a p with p·Ap = %.3g", iterations+1, pap)
		}
		for i := range x {
			x[i] += rz / pap * p[i]
			r[i] -= rz / pap * ap[i]
		}
		previous = rz
	}
}

// check works out b - Ax afresh, since the running value drifts. It may be ten times the goal's length.
func check(a *matrix, x, b []float64, goal float64) error {
	r := a.newVector()
	if err := a.multiply(r, x); err != nil {
		return err
	}
	for i := range r {
		r[i] = (b[i] - r[i]) / math.Sqrt(a.diagonal[i])
	}
	rr, err := a.dot(r, r)
	if err == nil && !(rr <= 100*goal) {
		err = fmt.Errorf("rounding leaves |b - Ax| %.3g times too large: try a larger -tolerance", math.Sqrt(rr/goal))
	}
	return err
}
