package onesided

import (
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/testfabric"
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
		{"contended elements", checkContendedElements},
		{"exclusion", checkExclusion},
		{"a writer among readers", checkWriterIsNotStarved},
		{"a target that computes", checkTargetThatComputes},
		{"a flood", checkFlood},
		{"signals", checkSignals},
		{"bad access", checkBadAccess},
		{"use during Free", checkUseDuringFree},
	}
	testfabric.On(t, setups(), 3, func(t *testing.T, world *mpi.Comm) {
		for _, check := range checks {
			eachKind(t, world, check.name, check.run)
		}
		checkRegions(kind{T: t, world: world})
		checkFinalizeFrees(kind{t, world, true})
	})
}
