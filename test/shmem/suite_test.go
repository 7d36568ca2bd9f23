package shmem_test

import "testing"

// TestSuite runs all checks in one job a fabric, since starting a job costs more than most of them.
func TestSuite(t *testing.T) {
	for _, f := range setups() {
		t.Run(f.Name, func(t *testing.T) {
			run(t, f, 3, func(p pe) {
				checkRandomOperations[int](p)
				checkRandomOperations[uint32](p)
				checkRandomOperations[float64](p)
				checkRandomOperations[celsius](p)
				checkLongTransfers(p)
				checkStructs(p)
				checkSignals(p)
				checkFence(p)
				checkAllocAndFreeComplete(p)
				checkContendedCounter(p)
				checkTargetThatComputes(p)
				checkCollectives(p, p.world.Team)
				checkReduceInPlace(p)
				checkTeam(p, 2, -2, 2)
				checkBadAccess(p)
				checkDisagreement(p)
				checkHeapIsReused(p) // which also finds any allocation that a failed call has kept
				checkMutexWithComputingTarget(p)
				checkExclusion(p)
				checkTryLock(p)
			})
		})
	}
}
