// Package testenv tells tests what the machine that runs them offers.
package testenv

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
)

// Long reports whether the slow and the memory-hungry forms of tests should run.
func Long() bool { return os.Getenv("STARLING_TEST_LONG") != "" }

// Brief reports whether this is the plain run, which should try each feature once and end soon. The long
// run is not brief, nor is one with STARLING_TEST_FULL.
func Brief() bool { return !Long() && os.Getenv("STARLING_TEST_FULL") == "" }

// Missing skips a test that needs what this machine lacks. Where STARLING_TEST_ALL promises that
// everything is installed, as in CI, it fails the test instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("STARLING_TEST_ALL") != "" {
		t.Fatalf("STARLING_TEST_ALL is set, but this test cannot run: %s", reason)
	}
	t.Skip(reason)
}

// UndoNohup lets the processes that tests start get SIGHUP, even if the tests ignore it: a caught signal is
// not inherited as ignored.
func UndoNohup() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}
