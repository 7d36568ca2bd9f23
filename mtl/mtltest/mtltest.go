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

	"github.com/starling-mpi/starling/internal/bootstrap"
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
			if err := s.undergo(c); err != nil {
				t.Error(err)
			}
		})
	}
}

// A subject is a layer under test.
type subject struct {
	open     mtl.Opener
	params   *mca.Params
	patience time.Duration // for any one thing to happen
}

// A trial is the job of one check. One goroutine acts for all ranks. It waits without an engine's
// lock, so that only the layer's own wake-ups bring progress.
type trial struct {
	subject
	ranks [3]*rank
	sent  int             // messages so far, which makes each one different
	ctx   context.Context // ends with the first fault
	fail  context.CancelCauseFunc
}

func (s subject) undergo(c check) error {
	goroutines, descriptors := runtime.NumGoroutine(), countDescriptors()
	tr := &trial{subject: s}
	tr.ctx, tr.fail = context.WithCancelCause(context.Background())
	defer tr.fail(nil)
	tr.conduct(c)
	if err := context.Cause(tr.ctx); err != nil || !c.countsLeaks {
		return err
	}
	if !tr.eventually(func() bool { return runtime.NumGoroutine() <= goroutines && countDescriptors() <= descriptors }) {
		return fmt.Errorf("%d goroutines and %d descriptors outlive Close",
			max(0, runtime.NumGoroutine()-goroutines), max(0, countDescriptors()-descriptors))
	}
	return nil
}

func countDescriptors() int {
	open, _ := os.ReadDir("/dev/fd") // none where the system does not tell
	return len(open)
}

func (tr *trial) conduct(c check) {
	for id, seat := range jobenv.InProcess(bootstrap.NewGroup(len(tr.ranks), io.Discard).Conns()) {
		tr.ranks[id] = &rank{trial: tr, id: id, seat: seat}
	}
	tr.onAll((*rank).join)
	if tr.ctx.Err() == nil && c.run != nil {
		tr.onAll((*rank).start)
		var script sync.WaitGroup // a fault ends its goroutine
		script.Go(func() { c.run(tr.ranks[0], tr.ranks[1], tr.ranks[2]) })
		script.Wait()
	}
	// No layer closes before all engines have stopped, or a rank would see its peer hang up.
	tr.onAll((*rank).stop)
	tr.onAll((*rank).close)
}

func (tr *trial) onAll(step func(*rank) error) {
	var all sync.WaitGroup
	for _, r := range tr.ranks {
		all.Go(func() {
			if err := step(r); err != nil {
				r.fault("%w", err)
				_ = r.seat.Conn.Close(false) // so that the others do not wait
			}
		})
	}
	all.Wait()
}

// eventually reports whether done comes to hold, before any fault and within the trial's patience.
func (tr *trial) eventually(done func() bool) bool {
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > tr.patience || tr.ctx.Err() != nil {
			return false
		}
		time.Sleep(cmp.Or(min(waited/4, 10*time.Millisecond), time.Microsecond))
	}
	return true
}
