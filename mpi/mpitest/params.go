package mpitest

import (
	"runtime/debug"
	"time"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/mpi"
)

// withDefaults puts mpitest's own parameters under the caller's.
func withDefaults(opts []mpi.Option) []mpi.Option {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Path
	}
	return append([]mpi.Option{defaultFor(module)}, opts...)
}

// defaultFor lets Starling's own suites see the library as it runs in earnest. The check's messages
// could hide a race, and a look at the ranks would add to the allocations that they count.
func defaultFor(module string) mpi.Option {
	if module == "github.com/starling-mpi/starling" {
		return mpi.WithParam("mpi_test_patience", "60s")
	}
	return mpi.WithParam("mpi_check", "1")
}

// hangTimeout returns 0 for parameters that are bad, which Init will report.
func hangTimeout(opts []mpi.Option) time.Duration {
	params, err := core.LoadParams(opts...)
	if err != nil {
		return 0
	}
	return hang.TestTimeout.In(params)
}
