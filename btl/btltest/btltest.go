// Package btltest checks a transport against the contract of package btl.
//
// [Run] does that in one call, with ranks that are goroutines of the test. [Shaky] makes a sound
// transport as unsteady as the contract allows, to test what lies above it.
package btltest

import (
	"testing"
	"time"

	"github.com/starling-mpi/starling/btl"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mca"
)

// Run checks the transport that is registered under name, one subtest for each part of the contract.
// The parameters are the given ones alone, with btl set to name. All ranks are on one node, unless
// mpi_pretend_nodes is among them; either way the transport must reach every other rank.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	kit.Run(t, name, params)
}

// Every check also holds each frame to what was sent, and each call of the Sink to its circumstances.
var kit = harness.Kit[btl.Opener]{Name: "btl", Framework: btl.Framework, Patience: 20 * time.Second, Checks: []harness.Check{
	{Name: "CloseWithoutStart", Ranks: 2, Script: func(j *harness.Job) { open(j) }},
	check("ReceiveWithoutConnect", 2, checkOneWay),
	check("Sizes", 2, checkSizes),
	check("Order", 3, checkOrder),
	check("FullThenWritable", 2, checkFull),
	check("SendFromDeliver", 3, checkRelay),
	check("More", 2, checkMore),
	check("SleepAndWake", 2, checkSleep),
	check("FirstContact", 8, checkFirstContact),
	check("Streamer", 2, checkStreamer),
	check("Peeker", 2, checkPeeker),
	check("Copier", 2, checkCopier),
	check("CloseInFlight", 3, checkCloseInFlight),
}}

// check has one goroutine act for all ranks, which are polled by their engines' own goroutines.
func check(name string, ranks int, script func(*network)) harness.Check {
	return harness.Check{Name: name, Ranks: ranks, Script: func(j *harness.Job) {
		n := open(j)
		j.Each(func(r *harness.Rank) { r.Start(n.ranks[r.ID].start) })
		script(n)
	}}
}
