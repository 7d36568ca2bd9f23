// Package harness runs jobs whose ranks are goroutines, for the kits and for other tests that drive
// components.
//
// [Job.Run] runs a script, which opens and starts a component on each [Rank] and then uses it. The first
// fault stops every rank. Afterwards the harness closes the components, and looks for what they have left
// behind. A [Kit] is a table of such scripts.
//
// The kits are public, so this package imports nothing that a component's module would not need anyway.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mca"
)

// windDown is how long goroutines may take to end, once nothing holds them.
const windDown = 10 * time.Second

// A Job is a group of ranks in this process. Its methods are safe for concurrent use. Those that
// find a fault end the calling goroutine, as testing.T.Fatal does, unless they say otherwise.
type Job struct {
	Group *inprocess.Group
	Ranks []*Rank

	// These may be set before Run.
	Component string        // It names the component under test.
	Settings  []mca.Setting // They are the job's parameters.
	Patience  time.Duration // The job is stuck when it has made no progress for so long.

	Params *mca.Params // Run loads them from Settings.

	leakWait time.Duration
	progress atomic.Int64
	ending   atomic.Bool // Engines now stop on purpose.
	skipped  atomic.Pointer[string]

	ctx    context.Context // It ends with the first fault.
	cancel context.CancelFunc
	mu     sync.Mutex
	faults []error
	stuck  bool // Later faults are kept too, since they say what each rank was waiting for.
}

// NewJob returns a job whose ranks have yet to join.
func NewJob(size int, notices io.Writer) *Job {
	j := &Job{Group: inprocess.NewGroup(size, notices), Patience: time.Minute, leakWait: windDown}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	for id, member := range jobenv.InProcess(j.Group.Conns()) {
		j.Ranks = append(j.Ranks, &Rank{Job: j, ID: id, Member: member})
	}
	return j
}

// Run runs the script, and closes what that has opened. It returns the first fault, or else what the
// job has left behind in the process. So no other test may run beside it.
func (j *Job) Run(script func(*Job)) error {
	before := takeInventory()
	if err := j.run(script, before); err != nil {
		return err
	}
	defer runtime.GC() // Memory that was left pinned makes the collector panic.
	return before.awaitReturn(j.leakWait)
}

func (j *Job) run(script func(*Job), before inventory) (err error) {
	if j.Params, err = mca.Load(mca.Sources{Program: j.Settings}); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer j.close()
		script(j)
	}()
	if !j.endsUnstuck(ended) {
		j.mu.Lock()
		j.stuck = true
		j.mu.Unlock()
		j.Errorf("nothing has happened for %v", j.Patience)
		select {
		case <-ended:
		case <-time.After(windDown):
			j.Errorf("a call blocks:\n\n%s", before.newGoroutines())
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.faults...)
}

// endsUnstuck waits until the job has ended, or has made no progress for its Patience.
func (j *Job) endsUnstuck(ended <-chan struct{}) bool {
	const ticks = 30 // A ticker drops those that it misses, so time without a processor hardly counts.
	ticker := time.NewTicker(j.Patience / ticks)
	defer ticker.Stop()
	for seen, idle := j.progress.Load(), 0; idle < ticks; idle++ {
		select {
		case <-ended:
			return true
		case <-ticker.C:
			if now := j.progress.Load(); now != seen {
				seen, idle = now, -1
			}
		}
	}
	return false
}

// close stops all engines before it closes any component, so that no rank sees a peer hang up.
func (j *Job) close() {
	for _, r := range j.Ranks {
		r.Stop()
	}
	j.Each((*Rank).Close)
}

// Each runs body for all ranks at once, and waits for them.
func (j *Job) Each(body func(*Rank)) {
	var ranks sync.WaitGroup
	for _, r := range j.Ranks {
		ranks.Go(func() { body(r) })
	}
	ranks.Wait()
	j.Progress()
	if j.Failed() {
		j.FailNow()
	}
}

// Progress notes that the job is not stuck.
func (j *Job) Progress() { j.progress.Add(1) }

// Await returns once done holds. If the job gets stuck, the other arguments say why, as Fatalf's do.
// It takes no engine's lock, since that would wake the engine and hide a lost wake-up.
func (j *Job) Await(done func() bool, format string, args ...any) {
	for start := time.Now(); !j.Failed(); time.Sleep(min(time.Since(start)/4, 10*time.Millisecond) + time.Microsecond) {
		if done() && !j.Failed() {
			j.Progress()
			return
		}
	}
	j.Fatalf(format, args...)
}

// Skip ends a check that does not apply. Every goroutine of the script must call it.
func (j *Job) Skip(why string) {
	j.skipped.Store(&why)
	runtime.Goexit()
}

// Failed reports whether there has been a fault.
func (j *Job) Failed() bool { return j.ctx.Err() != nil }

// Errorf reports a fault, and returns. The caller may hold an engine's lock.
func (j *Job) Errorf(format string, args ...any) {
	err := fmt.Errorf("%s%w", placeInCheck(), fmt.Errorf(format, args...))
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.Failed() || j.stuck {
		j.faults = append(j.faults, err)
		j.cancel()
		go j.Group.Fail(bootstrap.NoRank, j.faults[0]) // It takes each engine's lock.
	}
}

// FailNow ends the calling goroutine, after Errorf.
func (j *Job) FailNow() { runtime.Goexit() }

// Fatalf reports a fault.
func (j *Job) Fatalf(format string, args ...any) {
	j.Errorf(format, args...)
	j.FailNow()
}

// placeInCheck returns the line of the innermost caller in a file whose name begins with "check", if any.
func placeInCheck() string {
	for depth := 1; ; depth++ {
		_, file, line, ok := runtime.Caller(depth)
		if !ok {
			return ""
		}
		if folder, name := path.Split(file); strings.HasPrefix(name, "check") {
			return fmt.Sprintf("%s/%s:%d: ", path.Base(folder), name, line)
		}
	}
}
