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

	"github.com/starling-mpi/starling/internal/bootstrap"
	"github.com/starling-mpi/starling/internal/jobenv"
)

// A trial is a job that runs one check. Its ranks are polled by their engines' own goroutines, which
// sleep whenever the transport lets them. The trial watches from outside without taking an engine's
// lock, as that would wake the engine and hide a lost wake-up.
type trial struct {
	*subject
	ranks []*rank

	ctx      context.Context // ends with the first fault
	fail     context.CancelCauseFunc
	ending   atomic.Bool  // engines now stop on purpose
	progress atomic.Int64 // counts frames and steps
	unseen   atomic.Int64 // frames that are planned, and bodies that are lent, but not yet back
	changed  chan struct{}
}

func newTrial(s *subject) *trial {
	tr := &trial{subject: s, changed: make(chan struct{}, 1)}
	tr.ctx, tr.fail = context.WithCancelCause(context.Background())
	return tr
}

func (tr *trial) conduct(c check) error {
	defer tr.fail(nil)
	seats := jobenv.InProcess(bootstrap.NewGroup(c.ranks, io.Discard).Conns())
	for id, seat := range seats {
		tr.ranks = append(tr.ranks, &rank{trial: tr, id: id, seat: seat})
	}
	for _, r := range tr.ranks {
		r.planRoutes()
	}
	err := tr.together((*rank).open)
	if err == nil && c.run != nil {
		if err = tr.together((*rank).start); err == nil {
			err = c.run(tr)
		}
	}
	// All engines stop before any transport closes, so that nobody sees a peer hang up.
	tr.ending.Store(true)
	for _, r := range tr.ranks {
		if r.env != nil {
			r.env.Stop()
		}
	}
	closeErr := tr.together((*rank).close)
	return cmp.Or(context.Cause(tr.ctx), closeErr, err)
}

// together runs a step on all ranks at once. A rank that fails leaves, so the others do not wait.
func (tr *trial) together(step func(*rank) error) error {
	var wg sync.WaitGroup
	for _, r := range tr.ranks {
		wg.Go(func() {
			if err := step(r); err != nil {
				r.fault("%w", err)
				r.seat.Conn.Close(false)
			}
		})
	}
	wg.Wait()
	tr.progress.Add(1)
	return context.Cause(tr.ctx)
}

func (tr *trial) announceChange() {
	select {
	case tr.changed <- struct{}{}:
	default:
	}
}

func (tr *trial) tickOff() {
	tr.progress.Add(1)
	if tr.unseen.Add(-1) == 0 {
		tr.announceChange()
	}
}

var errStuck = errors.New("stuck")

// await returns once done holds, or with the first fault, or with errStuck.
func (tr *trial) await(done func() bool) error {
	const ticks = 30 // a ticker drops those that it misses, so time without a processor hardly counts
	ticker := time.NewTicker(tr.patience / ticks)
	defer ticker.Stop()
	for seen, idle := tr.progress.Load(), 0; !done(); {
		select {
		case <-tr.changed:
		case <-tr.ctx.Done():
			return context.Cause(tr.ctx)
		case <-ticker.C:
			if now := tr.progress.Load(); now != seen {
				seen, idle = now, 0
			} else if idle++; idle == ticks {
				return errStuck
			}
		}
	}
	return context.Cause(tr.ctx)
}

// awaitArrival waits for all that has been planned.
func (tr *trial) awaitArrival() error {
	err := tr.await(func() bool { return tr.unseen.Load() == 0 })
	if !errors.Is(err, errStuck) {
		return err
	}
	var complaints []string
	for _, r := range tr.ranks {
		for _, route := range r.routes {
			if complaint := route.complaint(); complaint != "" {
				complaints = append(complaints, complaint)
			}
		}
	}
	return fmt.Errorf("nothing has happened for %v: %s", tr.patience, strings.Join(complaints, "; "))
}

func (tr *trial) awaitSleep(r *rank) error {
	err := tr.await(r.asleep.Load)
	if errors.Is(err, errStuck) {
		return fmt.Errorf("rank %d never sleeps, though it has nothing to do: Poll must return 0 and Arm say idle", r.id)
	}
	return err
}
