package btltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/starling-mpi/starling/internal/bootstrap/inprocess"
	"github.com/starling-mpi/starling/internal/jobenv"
)

// A testJob runs one check. Its ranks are polled by their engines' own goroutines, which
// sleep whenever the transport lets them. The job watches from outside without taking an engine's
// lock, as that would wake the engine and hide a lost wake-up.
type testJob struct {
	*subject
	ranks []*rank

	ctx      context.Context // It ends with the first fault.
	fail     context.CancelCauseFunc
	ending   atomic.Bool  // Engines now stop on purpose.
	progress atomic.Int64 // It counts frames and steps.
	unseen   atomic.Int64 // It counts planned frames that have not arrived, and lent bodies that are not back.
	changed  chan struct{}
}

func newTestJob(s *subject) *testJob {
	j := &testJob{subject: s, changed: make(chan struct{}, 1)}
	j.ctx, j.fail = context.WithCancelCause(context.Background())
	return j
}

func (j *testJob) run(c check) error {
	defer j.fail(nil)
	members := jobenv.InProcess(inprocess.NewGroup(c.ranks, io.Discard).Conns())
	for id, member := range members {
		j.ranks = append(j.ranks, &rank{job: j, id: id, member: member})
	}
	for _, r := range j.ranks {
		r.planRoutes()
	}
	err := j.together((*rank).open)
	if err == nil && c.run != nil {
		if err = j.together((*rank).start); err == nil {
			err = c.run(j)
		}
	}
	// All engines stop before any transport closes, so that nobody sees a peer hang up.
	j.ending.Store(true)
	for _, r := range j.ranks {
		if r.env != nil {
			r.env.Stop()
		}
	}
	closeErr := j.together((*rank).close)
	return cmp.Or(context.Cause(j.ctx), closeErr, err)
}

// together runs a step on all ranks at once. A rank that fails leaves, so the others do not wait.
func (j *testJob) together(step func(*rank) error) error {
	var wg sync.WaitGroup
	for _, r := range j.ranks {
		wg.Go(func() {
			if err := step(r); err != nil {
				r.fault("%w", err)
				r.member.Conn.Close(false)
			}
		})
	}
	wg.Wait()
	j.progress.Add(1)
	return context.Cause(j.ctx)
}

func (j *testJob) notify() {
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

func (j *testJob) countDone() {
	j.progress.Add(1)
	if j.unseen.Add(-1) == 0 {
		j.notify()
	}
}

var errStuck = errors.New("stuck")

// await returns once done holds, or with the first fault, or with errStuck.
func (j *testJob) await(done func() bool) error {
	const ticks = 30 // A ticker drops those that it misses, so time without a processor hardly counts.
	ticker := time.NewTicker(j.timeout / ticks)
	defer ticker.Stop()
	for seen, idle := j.progress.Load(), 0; !done(); {
		select {
		case <-j.changed:
		case <-j.ctx.Done():
			return context.Cause(j.ctx)
		case <-ticker.C:
			if now := j.progress.Load(); now != seen {
				seen, idle = now, 0
			} else if idle++; idle == ticks {
				return errStuck
			}
		}
	}
	return context.Cause(j.ctx)
}

// awaitArrival waits for all that has been planned.
func (j *testJob) awaitArrival() error {
	err := j.await(func() bool { return j.unseen.Load() == 0 })
	if !errors.Is(err, errStuck) {
		return err
	}
	var waits []string
	for _, r := range j.ranks {
		for _, route := range r.routes {
			if waitingFor := route.waitingFor(); waitingFor != "" {
				waits = append(waits, waitingFor)
			}
		}
	}
	return fmt.Errorf("nothing has happened for %v: %s", j.timeout, strings.Join(waits, "; "))
}

func (j *testJob) awaitSleep(r *rank) error {
	err := j.await(r.asleep.Load)
	if errors.Is(err, errStuck) {
		return fmt.Errorf("rank %d never sleeps, though it has nothing to do: Poll must return 0 and Arm say idle", r.id)
	}
	return err
}
