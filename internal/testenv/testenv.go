// Package testenv tells tests what the machine that runs them offers.
package testenv

import (
	"os"
	"testing"
)

// Long reports whether the slow and the memory-hungry forms of tests should run.
func Long() bool { return os.Getenv("STARLING_TEST_LONG") != "" }

// Missing skips a test that needs what this machine lacks. Where STARLING_TEST_ALL promises that
// everything is installed, as in CI, it fails the test instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("STARLING_TEST_ALL") != "" {
		t.Fatalf("STARLING_TEST_ALL is set, but this test cannot run: %s", reason)
	}
	t.Skip(reason)
}
