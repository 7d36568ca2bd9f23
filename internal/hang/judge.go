package hang

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/starling-mpi/starling/mca"
)

// Patience is declared here, and not in mpitest, so that mpiinfo and mpirun know it.
var Patience = mca.Duration("mpi_test_patience", 10*time.Second,
	"how long all ranks of an mpitest job may wait, with nothing at work, before the test fails; 0 is for ever").Level(2)

const (
	looksPerPatience = 4
	// A rank that is idle outside any call may be waiting for a timer, so it gets this much longer.
	benefitOfDoubt = 6
)

// A Judge is shown a job at intervals, and says when it hangs. It counts looks and reads no clock,
// so time spent stopped in a debugger does not count.
type Judge struct {
	Patience time.Duration

	activity uint64
	still    int // looks in a row that found no change
}

// Interval is the time between two looks.
func (j *Judge) Interval() time.Duration { return j.Patience / looksPerPatience }

// Suspects reports whether the next look needs to know of goroutines at work, which is dear to learn.
func (j *Judge) Suspects() bool { return j.still > 0 }

// Hangs takes a look at the ranks that are still in the job.
func (j *Judge) Hangs(states []State, atWork bool) bool {
	var activity uint64
	needed := looksPerPatience
	for _, s := range states {
		activity += s.Activity
		if !s.blocked() {
			needed = looksPerPatience * benefitOfDoubt
		}
	}
	if activity != j.activity || atWork || len(states) == 0 {
		j.activity, j.still = activity, 0
		return false
	}
	j.still++
	return j.still >= needed
}

// Stacks returns a dump of all goroutines.
func Stacks() string {
	for size := 64 << 10; ; size *= 4 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return string(dump[:n])
		}
	}
}

// AtWork reports whether a dump has a goroutine of the user's that needs no other in order to go on:
// one that runs, sleeps or waits for the operating system.
func AtWork(dump string) bool {
	for goroutine := range strings.SplitSeq(dump, "\n\n") {
		heading, frames, _ := strings.Cut(goroutine, "\n")
		_, status, ok := strings.Cut(heading, " [")
		if ok && !hasPrefix(status, "chan ", "select", "sync.", "semacquire", "coroutine") && !serves(frames) {
			return true
		}
	}
	return false
}

// serves reports whether a goroutine is one of those that Starling or Go keep in the background.
func serves(frames string) bool {
	frames, _, _ = strings.Cut(frames, "created by ")
	for _, frame := range slices.Backward(strings.Split(frames, "\n")) {
		if frame == "" || hasPrefix(frame, "\t", "sync.", "runtime.") {
			continue
		}
		entry, ours := strings.CutPrefix(frame, "github.com/starling-mpi/starling/")
		if !ours {
			return hasPrefix(entry, "os/signal.")
		}
		return !strings.Contains(entry, "_test.") && hasPrefix(entry, "job.", "internal/", "btl/", "mtl/", "mpi/mpitest.(*watch)")
	}
	return true
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
