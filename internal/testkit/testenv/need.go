package testenv

import (
	"os/exec"
	"runtime"
	"testing"
)

// NeedLong leaves a test to the long run. The reason completes the sentence "This test ...".
func NeedLong(t testing.TB, reason string) {
	t.Helper()
	if !Long() {
		t.Skipf("this test %s; set STARLING_TEST_LONG to run it", reason)
	}
}

// NeedTime is NeedLong for a test that also runs under the race detector.
func NeedTime(t testing.TB, reason string) {
	t.Helper()
	if Brief() {
		NeedLong(t, reason)
	}
}

// First returns the first n cases in a brief run, and otherwise all.
func First[T any](n int, cases ...T) []T {
	if Brief() {
		return cases[:n]
	}
	return cases
}

// Pick returns long in the long run, and short otherwise or when the race detector slows the test.
func Pick[T any](short, long T) T {
	if Long() && !Race {
		return long
	}
	return short
}

// NeedLinux calls [Missing] on any other system.
func NeedLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		Missing(t, "needs Linux")
	}
}

// NeedTools calls [Missing] unless all of the commands are on PATH.
func NeedTools(t testing.TB, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if _, err := exec.LookPath(command); err != nil {
			Missing(t, err.Error())
		}
	}
}
