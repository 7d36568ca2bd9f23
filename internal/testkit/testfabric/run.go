package testfabric

import (
	"testing"

	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

// unchecked lets the suites see the library as it runs in earnest. The messages of mpi_check could
// hide a race, and a look at the ranks would add to the allocations that the suites count.
func unchecked(opts []mpi.Option) []mpi.Option {
	return append([]mpi.Option{mpi.WithParam("mpi_check", "0"), mpi.WithParam("mpi_test_patience", "60s")}, opts...)
}

// Run is mpitest.Run without mpi_check, and with more patience.
func Run(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	mpitest.Run(t, ranks, body, unchecked(opts)...)
}

// RunProcs is mpitest.RunProcs without mpi_check, and with more patience.
func RunProcs(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	mpitest.RunProcs(t, ranks, body, unchecked(opts)...)
}

// Init is mpi.Init for a rank of the harness, with the job's Settings under opts. It serves tests
// whose ranks call Finalize themselves, or whose job fails on purpose.
func Init(r *harness.Rank, opts ...mpi.Option) (*mpi.Session, error) {
	all := []mpi.Option{core.WithMember(r.Member)}
	for _, s := range r.Settings {
		all = append(all, mpi.WithParam(s.Name, s.Value))
	}
	return mpi.Init(append(all, opts...)...)
}

// Check returns a check of a kit, in which each rank runs body between Init and Finalize.
func Check(name string, ranks int, body func(*harness.Rank, *mpi.Comm), opts ...mpi.Option) harness.Check {
	return harness.Check{Name: name, Ranks: ranks, Script: func(j *harness.Job) {
		j.Each(func(r *harness.Rank) {
			s, err := Init(r, opts...)
			r.Must(err)
			defer func() { r.Must(s.Finalize()) }()
			body(r, s.World())
		})
	}}
}
