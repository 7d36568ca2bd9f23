package mpitest_test

import (
	"testing"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// The folder examples/stats has a whole library with such tests.
func ExampleRun() {
	testSum := func(t *testing.T) { // In a test file, this is func TestSum.
		mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
			sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
			if err != nil || sum != 6 {
				t.Errorf("got %d and %v, want 6", sum, err)
			}
		})
	}
	_ = testSum
}

// The ranks are processes on two pretend nodes, so they talk through both shared memory and TCP.
func ExampleRunProcs() {
	testBarrier := func(t *testing.T) { // In a test file, this is func TestBarrier.
		mpitest.RunProcs(t, 3, func(t *testing.T, world *mpi.Comm) {
			if err := world.Barrier(); err != nil {
				t.Error(err)
			}
		}, mpi.WithParam("mpi_pretend_nodes", "a,a,b"))
	}
	_ = testBarrier
}
