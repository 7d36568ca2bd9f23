package mpitest

import (
	"time"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/mpi"
)

// withDefaults puts mpitest's own parameters under the caller's.
func withDefaults(opts []mpi.Option) []mpi.Option {
	return append([]mpi.Option{mpi.WithParam("mpi_check", "1")}, opts...)
}

// hangTimeout returns 0 for parameters that are bad, which Init will report.
func hangTimeout(opts []mpi.Option) time.Duration {
	params, err := core.LoadParams(opts...)
	if err != nil {
		return 0
	}
	return hang.TestTimeout.In(params)
}
