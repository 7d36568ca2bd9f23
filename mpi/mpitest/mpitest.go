// Package mpitest runs parallel code under plain go test, with no launcher installed.
//
// Each rank is a subtest. When one fails, the calls of the others return an error, so the test ends.
// When the ranks hang, the test fails with a report of who waits for whom. They hang when all have
// waited for mpi_test_patience, 10 seconds by default, and no goroutine has run or slept meanwhile.
//
// The parameter mpi_check is on, unless an option or the environment turns it off. So ranks that
// disagree on a collective or on element types get an error, and a message that is never received
// fails the test.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/core"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/testkit/harness"
	"github.com/starling-mpi/starling/mpi"
)

// Run runs the ranks as goroutines, so the race detector, coverage and a debugger see them all.
//
// They talk through btl/self. To try other transports in one process, name them in the btl
// parameter, or put the ranks on pretend nodes with mpi_pretend_nodes.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	opts = prepare(t, ranks, body, opts)
	job := harness.NewJob(ranks, t.Output())
	w := &hangWatcher{t: t, group: job.Group, detector: hang.Detector{Timeout: hangTimeout(opts)}, limit: timeLimit(t), ended: make(chan struct{})}
	var watching sync.WaitGroup
	watching.Go(func() { hang.AsLibrary(w.run) })
	defer watching.Wait()
	defer close(w.ended)
	job.Each(func(each *harness.Rank) {
		r := goroutineRank{each, body, opts}
		selected := false
		t.Run(rankName(r.ID), func(t *testing.T) {
			selected = true
			r.run(t, t.Cleanup)
		})
		if !selected { // -run has left it out, but the other ranks need it.
			var finalize func()
			defer func() { finalize() }()
			r.run(t, func(f func()) { finalize = f })
		}
	})
}

// Main is mpi.Main under "mpirun -np ranks", with goroutines for processes. It is for Example functions,
// which have no testing.T. It leaves mpi_check off, and panics if a rank fails.
func Main(ranks int, body func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	harness.NewJob(ranks, os.Stderr).Each(func(r *harness.Rank) {
		s, err := initRank(r, opts)
		if err == nil {
			err = body(s.World().Context(), s.World())
		}
		if err == nil {
			err = s.Finalize()
		}
		if err != nil {
			panic(fmt.Errorf("rank %d: %w", r.ID, err))
		}
	})
}

func initRank(r *harness.Rank, opts []mpi.Option) (*mpi.Session, error) {
	return mpi.Init(append([]mpi.Option{core.WithMember(r.Member)}, opts...)...)
}

// prepare checks a job's arguments, and returns the caller's options over mpitest's own.
func prepare(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm), opts []mpi.Option) []mpi.Option {
	t.Helper()
	if ranks < 1 || body == nil {
		t.Fatalf("mpitest: a job needs a body and at least 1 rank, not %d", ranks)
	}
	return append([]mpi.Option{mpi.WithParam("mpi_check", "1")}, opts...)
}

func rankName(rank int) string { return fmt.Sprintf("rank_%d", rank) }

type goroutineRank struct {
	*harness.Rank
	body func(*testing.T, *mpi.Comm)
	opts []mpi.Option
}

// run leaves Finalize to atEnd, so that it comes after the body's own clean-ups.
func (r goroutineRank) run(t *testing.T, atEnd func(func())) {
	var s *mpi.Session
	atEnd(func() {
		if err := s.Finalize(); err != nil && !errors.Is(err, mpi.ErrPeerLost) {
			t.Error(err)
		} else if _, cause := r.Group.Failure(); err != nil && cause == nil {
			t.Error(err)
			r.Group.Fail(r.ID, err)
		}
	})
	returned := false
	defer func() {
		_, cause := r.Group.Failure()
		if abort, ok := errors.AsType[*bootstrap.AbortError](cause); ok && abort.Rank == r.ID {
			defer t.Fatal(abort)
		}
		if t.Failed() || !returned && !t.Skipped() {
			r.Group.Fail(r.ID, fmt.Errorf("the test has failed on rank %d", r.ID))
		}
	}()

	s, err := initRank(r.Rank, r.opts)
	if err != nil {
		t.Fatal(err)
	}
	r.body(t, s.World())
	returned = true
}
