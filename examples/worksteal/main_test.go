package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

func TestCountsEachBlockOnce(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		for _, known := range [][2]int{{0, 0}, {3, 1}, {1000, 168}, {100_000, 9592}} {
			primes, _, err := countPrimes(world, known[0])
			require.NoError(t, err)
			require.Equal(t, known[1], primes)
			require.Equal(t, known[1], sieve(known[0]))
		}
	}, mpi.WithParam("mpi_pretend_nodes", "a,a,b"))
}
