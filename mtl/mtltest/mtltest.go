// Package mtltest checks a matching transport against the contract of package mtl.
//
// [Run] covers sizes, the order of matching, wildcards, the range of tags and contexts, synchronous
// sends, probes and claims, cancelling, truncation, word of unexpected messages, sleeping and waking,
// and closing. To check a layer under pml/cm as well, call pmltest.Run(t, "cm") with the parameter mtl.
package mtltest

import (
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/sys/container"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
)

// Run checks the layer that is registered under name, with the given parameters alone. Each check is
// a subtest with a job of its own, whose three ranks are in this process.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	kit.Run(t, name, params)
}

var kit = harness.Kit[mtl.Opener]{Name: "mtl", Framework: mtl.Framework, Patience: 30 * time.Second, WarmUp: check("", checkSizes), Checks: []harness.Check{
	check("Limits", checkLimits),
	check("Sizes", checkSizes),
	check("MessageOrder", checkMessageOrder),
	check("ReceiveOrder", checkReceiveOrder),
	check("Wildcards", checkWildcards),
	check("Digest", checkDigest),
	check("Contexts", checkContexts),
	check("Sync", checkSync),
	check("Claim", checkClaim),
	check("Cancel", checkCancel),
	check("Truncation", checkTruncation),
	check("Unexpected", checkUnexpected),
	check("SleepAndWake", checkSleepAndWake),
	check("CloseBusy", leaveUnfinished),
	{Name: "CloseUnstarted", Ranks: 3, Script: func(j *harness.Job) { j.Each(func(r *harness.Rank) { harness.Open(r, mtl.Framework) }) }},
}}

// check has one goroutine act for all ranks. It never polls, so only the layer's own wake-ups bring progress.
func check(name string, script func(a, b, c *rank)) harness.Check {
	return harness.Check{Name: name, Ranks: 3, Script: func(j *harness.Job) {
		var ranks [3]*rank
		j.Each(func(each *harness.Rank) {
			r := &rank{Rank: each, module: harness.Open(each, mtl.Framework)}
			r.Start(func() error { return r.module.Start(r) })
			ranks[r.ID] = r
		})
		script(ranks[0], ranks[1], ranks[2])
	}}
}

// A rank drives one instance of the layer, and is its Sink.
type rank struct {
	*harness.Rank
	module     mtl.Module
	sent       int                             // The count of messages makes each one different.
	unexpected container.SyncMap[uint32, bool] // It has a key for each context that the Sink was told of.
}

func (r *rank) Done(done *mtl.Request, err error) {
	if err != nil {
		r.Errorf("an operation has failed: %w", err)
	}
	if done.Owner.(*operation).over.Swap(true) {
		r.Errorf("Done was called for a request that was already done or canceled")
	}
}

func (r *rank) Unexpected(context uint32) { r.unexpected.Store(context, true) }
