package onesided

import (
	"testing"

	"github.com/starling-mpi/starling/internal/testfabric"
	"github.com/starling-mpi/starling/mpi"
)

// TestSuite runs all checks in one job a fabric, since starting a job costs more than most of them.
func TestSuite(t *testing.T) {
	checks := []struct {
		name string
		run  func(kind)
	}{
		{"random operations", checkRandomOperations},
		{"long transfers", checkLongTransfers},
	}
	testfabric.On(t, setups(), 3, func(t *testing.T, world *mpi.Comm) {
		for _, check := range checks {
			eachKind(t, world, check.name, check.run)
		}
	})
}
