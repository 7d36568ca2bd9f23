// Package pmltest checks a point-to-point layer against the contract of package pml.
//
// A layer's test needs one call:
//
//	func TestContract(t *testing.T) { pmltest.Run(t, "mylayer") }
//
// It covers matching order, wildcards, negative tags, digests, sizes from nothing to megabytes, derived
// types, synchronous sends, probes and claims, cancelling, truncation, the optional interfaces, contexts,
// sleeping and waking, many goroutines, and closing. With STARLING_TEST_LONG set, it also sends a message
// of over 2 GiB.
package pmltest

import (
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/pml"
)

// Run checks the registered layer of that name, under the given parameters. Each check is a subtest
// with a job of its own, whose ranks are goroutines.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	kit.Run(t, name, params)
}

var kit = harness.Kit[pml.Opener]{Name: "pml", Framework: pml.Framework, Patience: 2 * time.Minute, WarmUp: check("", 2, checkClose), Checks: []harness.Check{
	check("Limits", 1, checkLimits),
	check("Sizes", 2, checkSizes),
	check("Over2GiB", 2, checkHugeMessage),
	check("DerivedTypes", 2, checkDerivedTypes),
	check("FieldBesidePointer", 2, checkFieldBesidePointer),
	check("Self", 1, checkSelf),
	check("Truncation", 2, checkTruncation),
	check("Sync", 2, checkSync),
	check("Flood", 2, checkFlood),

	check("MessageOrder", 2, checkMessageOrder),
	check("ReceiveOrder", 2, checkReceiveOrder),
	check("Wildcards", 3, checkWildcards),
	check("TagRange", 2, checkTagRange),
	check("Digest", 2, checkDigest),
	check("Cancel", 2, checkCancel),
	check("Shortcut", 2, checkShortcut),

	check("Probe", 2, checkProbe),
	check("Claim", 2, checkClaim),
	check("ClaimSync", 2, checkClaimSync),
	check("Watch", 2, checkWatch),
	check("Peek", 3, checkPeek),
	check("Lister", 2, checkLister),

	check("ContextIDs", 1, checkContextIDs),
	check("ContextsApart", 3, checkContextsApart),
	check("FreeInFlight", 2, checkFreeInFlight),
	check("FreeDrops", 2, checkFreeDrops),

	check("SleepAndWake", 2, checkSleepAndWake),
	check("Goroutines", 2, checkGoroutines),
	check("ClaimingGoroutines", 2, checkClaimingGoroutines),

	check("Close", 2, checkClose),
	check("CloseWithoutFinalize", 2, checkCloseWithoutFinalize),
	{Name: "CloseUnstarted", Ranks: 2, Script: func(j *harness.Job) { j.Each(func(r *harness.Rank) { harness.Open(r, pml.Framework) }) }},
}}

// check has each rank run the body, with a context of the whole job, and then leave as Finalize does.
func check(name string, ranks int, body func(comm)) harness.Check {
	return harness.Check{Name: name, Ranks: ranks, Script: func(j *harness.Job) {
		ids := make([]uint32, ranks)
		j.Each(func(each *harness.Rank) {
			r := &rank{Rank: each, module: harness.Open(each, pml.Framework), ids: ids}
			r.Start(r.module.Start)
			body(r.newComm(r.everyone()...))
			r.finalize()
		})
	}}
}

// The layers known so far send the first at once and whole, the second in a few pieces, and the
// third only when it is asked for.
const small, medium, large = 8, 20_000, 300_000

var sizeClasses = []int{0, small, medium, large}

const notImplemented = "the layer does not implement this"
