package pmltest

import (
	"testing"

	"github.com/starling-mpi/starling/internal/testkit/harness"
)

func TestModelPasses(t *testing.T) {
	t.Setenv("STARLING_TEST_LONG", "") // The model would copy the gigabytes once more.
	Run(t, "model")
}

func TestFlawsAreFound(t *testing.T) {
	kit.Finds(t, "model", flawParam, []harness.Flaw{
		{Name: "corrupts a byte", Check: "Sizes", Says: "byte 4128 of the 4161 in and around the buffer"},
		{Name: "truncates silently", Check: "Truncation", Says: "want message truncated: 1 bytes for a buffer of 0"},
		{Name: "ignores Sync", Check: "Sync", Says: "completed before its receive"},
		{Name: "lets short messages overtake", Check: "MessageOrder", Says: "the status is"},
		{Name: "prefers exact receives", Check: "ReceiveOrder", Says: "in and around the buffer"},
		{Name: "has an idle TrySend", Check: "Shortcut", Says: "TrySend always declines"},
		{Name: "sends what TrySend declines", Check: "Shortcut", Says: "in and around the buffer"},
		{Name: "lets TryRecv overtake", Check: "Shortcut", Says: "in and around the buffer"},
		{Name: "writes what TryRecv declines", Check: "Shortcut", Says: "byte 32 of the 71 in and around the buffer"},
		{Name: "lets AnyTag match all", Check: "Probe", Says: "the status is"},
		{Name: "has 24-bit tags", Check: "TagRange", Says: "nothing has happened", Hangs: true},
		{Name: "matches digests", Check: "Digest", Says: "nothing has happened", Hangs: true},
		{Name: "leaves canceled receives", Check: "Cancel", Says: "Cancel withdraws a receive that has been matched"},
		{Name: "acknowledges a claim", Check: "ClaimSync", Says: "completed before its receive"},
		{Name: "lists claimed messages", Check: "Lister", Says: "Unmatched shows"},
		{Name: "lists only short messages", Check: "Lister", Says: "Unmatched shows"},
		{Name: "reports world ranks", Check: "ContextsApart", Says: "the status is"},
		{Name: "frees at once", Check: "FreeInFlight", Says: "nothing has happened", Hangs: true},
		{Name: "never sleeps", Check: "SleepAndWake", Says: "never sleeps", Hangs: true},
		{Name: "never wakes", Check: "SleepAndWake", Says: "nothing has happened", Hangs: true},
		{Name: "leaks a goroutine", Check: "Close", Says: "goroutines outlive Close"},
		{Name: "leaks a descriptor", Check: "Close", Says: "descriptors outlive Close"},
	})
}
