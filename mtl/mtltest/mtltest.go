// Package mtltest checks a matching transport against the contract of package mtl.
//
// [Run] covers sizes, the order of matching, wildcards, the range of tags and contexts, synchronous
// sends, probes and claims, cancelling, truncation, word of unexpected messages, sleeping and waking,
// and closing. To check a layer under pml/cm as well, call pmltest.Run(t, "cm") with the parameter mtl.
package mtltest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mca"
	"github.com/starling-mpi/starling/mtl"
)

// Run checks the layer that is registered under name, with the given parameters alone. Each check is
// a subtest with a job of its own, whose three ranks are in this process.
//
// Run counts the process's goroutines and descriptors, so no other test may run beside it.
func Run(t *testing.T, name string, params ...mca.Setting) {
	t.Helper()
	component, ok := mtl.Framework.Lookup(name)
	if !ok {
		t.Fatalf("no mtl component is registered as %q: import its package", name)
	}
	loaded, err := mca.Load(mca.Sources{Program: append(slices.Clone(params), mca.Setting{Name: "mtl", Value: name})})
	if err != nil {
		t.Fatal(err)
	}
	s := subject{component.Open, loaded, 30 * time.Second}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := s.runCheck(c); err != nil {
				t.Error(err)
			}
		})
	}
}

// A subject is a layer under test.
type subject struct {
	open    mtl.Opener
	params  *mca.Params
	timeout time.Duration // It bounds each wait.
}

// A testJob is the job of one check. One goroutine acts for all ranks. It waits without an engine's
// lock, so that only the layer's own wake-ups bring progress.
type testJob struct {
	subject
	ranks [3]*rank
	sent  int             // The count of messages makes each one different.
	ctx   context.Context // It ends with the first fault.
	fail  context.CancelCauseFunc
}

func (s subject) runCheck(c check) error {
	goroutines, descriptors := runtime.NumGoroutine(), countDescriptors()
	j := &testJob{subject: s}
	j.ctx, j.fail = context.WithCancelCause(context.Background())
	defer j.fail(nil)
	j.run(c)
	if err := context.Cause(j.ctx); err != nil || !c.countsLeaks {
		return err
	}
	if !j.eventually(func() bool { return runtime.NumGoroutine() <= goroutines && countDescriptors() <= descriptors }) {
		return fmt.Errorf("%d goroutines and %d descriptors outlive Close",
			max(0, runtime.NumGoroutine()-goroutines), max(0, countDescriptors()-descriptors))
	}
	return nil
}

func countDescriptors() int {
	open, _ := os.ReadDir("/dev/fd") // The list is empty where the system does not tell.
	return len(open)
}

func (j *testJob) run(c check) {
	for id, member := range jobenv.InProcess(inprocess.NewGroup(len(j.ranks), io.Discard).Conns()) {
		j.ranks[id] = &rank{testJob: j, id: id, member: member}
	}
	j.onAll((*rank).join)
	if j.ctx.Err() == nil && c.run != nil {
		j.onAll((*rank).start)
		var script sync.WaitGroup // A fault ends the goroutine that finds it.
		script.Go(func() { c.run(j.ranks[0], j.ranks[1], j.ranks[2]) })
		script.Wait()
	}
	// No layer closes before all engines have stopped, or a rank would see its peer hang up.
	j.onAll((*rank).stop)
	j.onAll((*rank).close)
}

func (j *testJob) onAll(step func(*rank) error) {
	var all sync.WaitGroup
	for _, r := range j.ranks {
		all.Go(func() {
			if err := step(r); err != nil {
				r.fault("%w", err)
				_ = r.member.Conn.Close(false) // The others must not wait for this rank.
			}
		})
	}
	all.Wait()
}

// eventually reports whether done comes to hold, before any fault and within the timeout.
func (j *testJob) eventually(done func() bool) bool {
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > j.timeout || j.ctx.Err() != nil {
			return false
		}
		time.Sleep(cmp.Or(min(waited/4, 10*time.Millisecond), time.Microsecond))
	}
	return true
}
