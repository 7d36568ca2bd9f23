package pmltest

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mca"
)

func TestModelPasses(t *testing.T) {
	t.Setenv("STARLING_TEST_LONG", "") // The model would copy the gigabytes once more.
	Run(t, "model")
}

func TestFaultsAreFound(t *testing.T) {
	const hang = "the job has not ended"
	for _, tc := range []struct{ fault, check, report string }{
		{"corrupts a byte", "Sizes", "byte 4128 of the 4161 in and around the buffer"},
		{"truncates silently", "Truncation", "want message truncated: 1 bytes for a buffer of 0"},
		{"ignores Sync", "Sync", "completed before its receive"},
		{"lets short messages overtake", "MessageOrder", "the status is"},
		{"prefers exact receives", "ReceiveOrder", "in and around the buffer"},
		{"has an idle TrySend", "Shortcut", "TrySend always declines"},
		{"sends what TrySend declines", "Shortcut", "in and around the buffer"},
		{"lets TryRecv overtake", "Shortcut", "in and around the buffer"},
		{"writes what TryRecv declines", "Shortcut", "byte 32 of the 71 in and around the buffer"},
		{"lets AnyTag match all", "Probe", "the status is"},
		{"has 24-bit tags", "TagRange", hang},
		{"matches digests", "Digest", hang},
		{"leaves canceled receives", "Cancel", "Cancel withdraws a receive that has been matched"},
		{"acknowledges a claim", "ClaimSync", "completed before its receive"},
		{"reports world ranks", "ContextsApart", "the status is"},
		{"frees at once", "FreeInFlight", hang},
		{"never sleeps", "SleepAndWake", hang},
		{"never wakes", "SleepAndWake", hang},
		{"leaks a goroutine", "Close", "a goroutine outlives Close"},
		{"leaks a descriptor", "Close", "after Close"},
	} {
		t.Run(tc.fault, func(t *testing.T) {
			t.Parallel()
			timeout := time.Minute
			if tc.report == hang {
				timeout = 300 * time.Millisecond
			}
			l, err := newLayer("model", []mca.Setting{{Name: "pml_model_fault", Value: tc.fault}}, timeout)
			require.NoError(t, err)
			l.windDown = 100 * time.Millisecond
			c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == tc.check })]
			require.ErrorContains(t, c.run(l), tc.report)
		})
	}
}
