package mpitest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
)

func TestOtherModulesAreChecked(t *testing.T) {
	Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		_, err := c.Sendrecv(mpi.Ptr(new(0.0)), 0, 0, mpi.Ptr(new(0)), 0, 0)
		require.ErrorIs(t, err, mpi.ErrMismatch)
	}, defaultFor("example.com/solver"))
}
