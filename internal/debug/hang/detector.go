package hang

import (
	"time"

	"github.com/starling-mpi/starling/mca"
)

// Notice is read by mpirun and by the ranks.
var Notice = mca.Duration("mpi_hang_notice", 5*time.Second,
	"when mpirun first looks whether all ranks wait, and reports it if so; each later look takes twice as long; 0 is never").Range(0, 24*time.Hour).Level(2)

// TestTimeout is declared here, and not in mpitest, so that mpiinfo and mpirun know it.
var TestTimeout = mca.Duration("mpi_test_patience", 10*time.Second,
	"how long all ranks of an mpitest job may wait, with nothing at work, before the test fails; 0 is for ever").Level(2)

const (
	samplesPerTimeout = 4
	// A rank that is idle outside any call may be waiting for a timer, so it gets this many times as long.
	idleFactor = 6
)

// A Detector samples a job at intervals, and says when it hangs. It counts samples and reads no clock,
// so time spent stopped in a debugger does not count.
type Detector struct {
	Timeout time.Duration

	activity  uint64
	unchanged int // It counts the samples in a row that found no change.
}

// Interval is the time between two samples.
func (d *Detector) Interval() time.Duration { return d.Timeout / samplesPerTimeout }

// Hangs takes a sample of the ranks that are still in the job. One that reports no Line
// counts as at work.
func (d *Detector) Hangs(states []State) bool {
	var activity uint64
	atWork := false
	needed := samplesPerTimeout
	for _, s := range states {
		activity, atWork = activity+s.Activity, atWork || s.AtWork || len(s.Lines) == 0
		if !s.blocked() {
			needed = samplesPerTimeout * idleFactor
		}
	}
	if activity != d.activity || atWork || len(states) == 0 {
		d.activity, d.unchanged = activity, 0
		return false
	}
	d.unchanged++
	return d.unchanged >= needed
}
