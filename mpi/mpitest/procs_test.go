package mpitest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// From ten ranks on, the names of their output files have leading zeros.
func TestRunProcsWithTenRanks(t *testing.T) {
	mpitest.RunProcs(t, 10, func(t *testing.T, world *mpi.Comm) { require.Equal(t, 10, world.Size()) })
}
