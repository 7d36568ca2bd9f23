// Package pmltest checks a point-to-point layer against the contract of package pml.
//
// A layer's test needs one call:
//
//	func TestContract(t *testing.T) { pmltest.Run(t, "mylayer") }
//
// It covers matching order, wildcards, negative tags, digests, sizes from nothing to megabytes, derived
// types, synchronous sends, probes and claims, cancelling, truncation, shortcuts, contexts, sleeping and
// waking, many goroutines, and closing. With STARLING_TEST_LONG set, it also sends a message of over 2 GiB.
package pmltest

import (
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/testenv"
	"github.com/starling-mpi/starling/mca"
)

// Run checks the registered layer of that name, under the given parameters. Each check is a subtest
// with a job of its own, whose ranks are goroutines.
//
// One check counts the descriptors of the process, so Run must not be called from a parallel test.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	l, err := newLayer(name, params, 2*time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if c.long && !testenv.Long() {
				t.Skip("needs 5 GiB of memory; set STARLING_TEST_LONG=1")
			}
			if err := c.run(l); err != nil {
				t.Error(err)
			}
		})
	}
}

type check struct {
	name string
	run  func(*layer) error
	long bool
}

var checks = []check{
	{name: "Limits", run: onRanks(1, checkLimits)},
	{name: "Sizes", run: onRanks(2, checkSizes)},
	{name: "Over2GiB", run: onRanks(2, checkHugeMessage), long: true},
	{name: "DerivedTypes", run: onRanks(2, checkDerivedTypes)},
	{name: "FieldBesidePointer", run: onRanks(2, checkFieldBesidePointer)},
	{name: "Self", run: onRanks(1, checkSelf)},
	{name: "Truncation", run: onRanks(2, checkTruncation)},
	{name: "Sync", run: onRanks(2, checkSync)},
	{name: "Flood", run: onRanks(2, checkFlood)},

	{name: "MessageOrder", run: onRanks(2, checkMessageOrder)},
	{name: "ReceiveOrder", run: onRanks(2, checkReceiveOrder)},
	{name: "Wildcards", run: onRanks(3, checkWildcards)},
	{name: "TagRange", run: onRanks(2, checkTagRange)},
	{name: "Digest", run: onRanks(2, checkDigest)},
	{name: "Cancel", run: onRanks(2, checkCancel)},
	{name: "Shortcut", run: onRanks(2, checkShortcut)},

	{name: "Probe", run: onRanks(2, checkProbe)},
	{name: "Claim", run: onRanks(2, checkClaim)},
	{name: "ClaimSync", run: onRanks(2, checkClaimSync)},
	{name: "Watch", run: onRanks(2, checkWatch)},

	{name: "ContextIDs", run: onRanks(1, checkContextIDs)},
	{name: "ContextsApart", run: onRanks(3, checkContextsApart)},
	{name: "FreeInFlight", run: onRanks(2, checkFreeInFlight)},
	{name: "FreeDrops", run: onRanks(2, checkFreeDrops)},

	{name: "SleepAndWake", run: onRanks(2, checkSleepAndWake)},
	{name: "Goroutines", run: onRanks(2, checkGoroutines)},
	{name: "ClaimingGoroutines", run: onRanks(2, checkClaimingGoroutines)},
	{name: "Close", run: checkClose},
}

// onRanks makes a check of a body that each rank runs, with a context of the whole job.
func onRanks(size int, body func(comm)) func(*layer) error {
	return func(l *layer) error { return l.runJob(size, finalized, body) }
}

// The layers known so far send the first at once and whole, the second in a few pieces, and the
// third only when it is asked for.
const small, medium, large = 8, 20_000, 300_000

var sizeClasses = []int{0, small, medium, large}
