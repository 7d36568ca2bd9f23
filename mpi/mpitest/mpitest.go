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
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/debug/hang"
	"github.com/starling-mpi/starling/internal/jobenv"
	"github.com/starling-mpi/starling/mpi"
)

// Run runs the ranks as goroutines, so the race detector, coverage and a debugger see them all.
//
// They talk through btl/self. To try other transports in one process, name them in the btl
// parameter, or put the ranks on pretend nodes with mpi_pretend_nodes.
func Run(t *testing.T, ranks int, body func(t *testing.T, world *mpi.Comm), opts ...mpi.Option) {
	t.Helper()
	checkArguments(t, ranks, body)
	group := inprocess.NewGroup(ranks, t.Output())
	opts = withDefaults(opts)
	w := &hangWatcher{t: t, group: group, detector: hang.Detector{Timeout: hangTimeout(opts)}, limit: timeLimit(t), ended: make(chan struct{})}
	var running, watching sync.WaitGroup
	watching.Go(func() { hang.AsLibrary(w.run) })
	defer watching.Wait()
	defer close(w.ended)
	for rank, member := range jobenv.InProcess(group.Conns()) {
		r := goroutineRank{group, rank, body, append([]mpi.Option{asMember{member: member}}, opts...)}
		running.Go(func() {
			selected := false
			t.Run(rankName(rank), func(t *testing.T) {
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
	running.Wait()
}

func checkArguments(t *testing.T, ranks int, body func(*testing.T, *mpi.Comm)) {
	t.Helper()
	if ranks < 1 || body == nil {
		t.Fatalf("mpitest: a job needs a body and at least 1 rank, not %d", ranks)
	}
}

func rankName(rank int) string { return fmt.Sprintf("rank_%d", rank) }

// asMember is the option that gives mpi.Init its place in the job.
type asMember struct {
	mpi.Option
	member jobenv.Member
}

func (s asMember) Member() jobenv.Member { return s.member }

type goroutineRank struct {
	group *inprocess.Group
	rank  int
	body  func(*testing.T, *mpi.Comm)
	opts  []mpi.Option
}

// run leaves Finalize to atEnd, so that it comes after the body's own clean-ups.
func (r goroutineRank) run(t *testing.T, atEnd func(func())) {
	var s *mpi.Session
	atEnd(func() {
		if err := s.Finalize(); err != nil && !errors.Is(err, mpi.ErrPeerLost) {
			t.Error(err)
		} else if _, cause := r.group.Failure(); err != nil && cause == nil {
			t.Error(err)
			r.group.Fail(r.rank, err)
		}
	})
	returned := false
	defer func() {
		_, cause := r.group.Failure()
		if abort, ok := errors.AsType[*bootstrap.AbortError](cause); ok && abort.Rank == r.rank {
			defer t.Fatal(abort)
		}
		if t.Failed() || !returned && !t.Skipped() {
			r.group.Fail(r.rank, fmt.Errorf("the test has failed on rank %d", r.rank))
		}
	}()

	s, err := mpi.Init(r.opts...)
	if err != nil {
		t.Fatal(err)
	}
	r.body(t, s.World())
	returned = true
}
