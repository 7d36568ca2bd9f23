package testenv

import (
	"hash/crc32"
	"os/exec"
	"runtime"
	"testing"

	"github.com/starling-mpi/starling/internal/sys/race"
)

// NeedLong leaves a test to the long run. The reason completes the sentence "This test ...".
func NeedLong(t testing.TB, reason string) {
	t.Helper()
	if !Long() {
		t.Skipf("this test %s; set STARLING_TEST_LONG to run it", reason)
	}
}

// NeedTime leaves a test out of a brief run. The reason is as for NeedLong.
func NeedTime(t testing.TB, reason string) {
	t.Helper()
	if Brief() {
		t.Skipf("this test %s; set STARLING_TEST_FULL to run it", reason)
	}
}

// First returns the first n cases in a brief run, and otherwise all.
func First[T any](n int, cases ...T) []T {
	if Brief() {
		return cases[:n]
	}
	return cases
}

// OneOf returns one of the cases in a brief run, and otherwise all. The test's name picks it, so a test always
// gets the same one, and a suite meets them all.
func OneOf[T any](t testing.TB, cases ...T) []T {
	if Brief() {
		return cases[draw(t, len(cases)):][:1]
	}
	return cases
}

// OneIn leaves a subtest out of a brief run, but for about one in n of a table, which their names pick.
func OneIn(t testing.TB, n int) {
	t.Helper()
	if draw(t, n) != 0 {
		NeedTime(t, "is one of many of its kind")
	}
}

func draw(t testing.TB, n int) int { return int(crc32.ChecksumIEEE([]byte(t.Name())) % uint32(n)) }

// Pick returns long in the long run, and short otherwise or when the race detector slows the test.
func Pick[T any](short, long T) T {
	if Long() && !race.Enabled {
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
